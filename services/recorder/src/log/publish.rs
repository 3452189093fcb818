//! Puts messages on the outcomes topic, in the form that `decode` reads.

use thrice_events::{
    Rejection, avro,
    signature::{self, ReviewKeys},
};
use thrice_kafka::{Kafka, Outgoing, Place, Producer};
use thrice_telemetry::Stage;
use thrice_trouble::Result;

use super::REFUSED_HEADER;
use crate::{Authority, Content, Message};

pub struct Publisher {
    pub topic: String,
    producer: Producer,
    keys: ReviewKeys,
}

impl Publisher {
    pub fn new(kafka: &Kafka, keys: ReviewKeys) -> Self {
        Self {
            topic: kafka.outcomes_topic(),
            producer: Producer::new(kafka, kafka.outcomes_topic()),
            keys,
        }
    }

    pub fn connect(&self) -> Result<()> {
        self.producer.connect()
    }

    /// What can be seen to be wrong with a message before the recorder has it.
    pub fn refusal(&self, message: &Message) -> Option<Rejection> {
        let event_type = match &message.content {
            Content::Refused(refused) => return Some(refused.rejection.clone()),
            Content::Valid(prepared) => prepared.outline().body.event_type(),
        };
        let authority = match message.authority {
            Authority::Trusted if self.keys.is_empty() => {
                Authority::Lacking("there is no key to sign it with; set THRICE_REVIEW_KEYS")
            }
            authority => authority,
        };
        authority.check(event_type).err()
    }

    /// Returns once Kafka has them all. A refused message travels too, so that its reject is stored.
    pub async fn publish(&self, messages: &[Message]) -> Result<Vec<Result<Place, Rejection>>> {
        let refusals: Vec<Option<Rejection>> =
            messages.iter().map(|message| self.refusal(message)).collect();
        let mut stage = Stage::sending(&self.topic, messages.len());
        let outgoing: Vec<Outgoing> = messages
            .iter()
            .zip(&refusals)
            .map(|(message, refusal)| self.encode(message, refusal.as_ref(), &mut stage))
            .collect();
        let places = self.producer.send(&outgoing).await?;
        stage.done();
        Ok(refusals
            .into_iter()
            .zip(places)
            .map(|(refusal, place)| refusal.map_or(Ok(place), Err))
            .collect())
    }

    fn encode(
        &self,
        message: &Message,
        refusal: Option<&Rejection>,
        stage: &mut Stage,
    ) -> Outgoing {
        let (value, signature) = match (&message.content, refusal, &message.original) {
            (Content::Valid(_), None, Some(original)) => original.clone(),
            (Content::Valid(prepared), None, None) => {
                let value = avro::encode_event(prepared.sealed.canonical())
                    .expect("a sealed event is valid");
                let signs = prepared.outline().body.event_type().needs_reviewer()
                    && message.authority == Authority::Trusted;
                let signature = signs.then(|| self.keys.sign(&value)).flatten();
                (value, signature.map(String::into_bytes))
            }
            (content, ..) => (content.body().as_bytes().to_vec(), None),
        };
        let refusal = refusal.map(|refusal| {
            Rejection::new(
                refusal.reason,
                format!("{} (sent from {})", refusal.message, message.origin),
            )
        });
        let headers = [
            (signature::HEADER, signature),
            (
                REFUSED_HEADER,
                refusal.map(|refusal| {
                    serde_json::to_vec(&refusal).expect("a rejection is plain data")
                }),
            ),
        ];
        let trace = message.trace.iter().flat_map(|trace| stage.follow(trace).headers());
        Outgoing {
            key: message.content.scope().to_string(),
            value,
            headers: headers
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
                .chain(trace.map(|(name, value)| (name, value.into_bytes())))
                .collect(),
        }
    }
}
