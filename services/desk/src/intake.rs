//! The way from the desk to the recorder: straight, or through the topic.

use std::time::{Duration, Instant};

use thrice_events::{Body, Event, Position, Reason, Rejection, Scope, Sealed};
use thrice_kafka::Place;
use thrice_projector::Projector;
use thrice_recorder::{
    Authority, Content, Message, Receipt,
    log::{self, Publisher},
    record,
};
use thrice_store::{
    Tx, cursors, items, ledger,
    rejects::{self, Origin},
};

use crate::{Desk, Error, Result, inbox};

const RECORDER_WAIT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(25);

impl Desk {
    /// Returns once all that is recorded is projected.
    pub async fn project(&self) -> Result<()> {
        Ok(Projector::new(self.store.clone()).catch_up(|_| {}).await?)
    }

    pub async fn project_scope(&self, scope: &Scope) -> Result<()> {
        Ok(Projector::new(self.store.clone()).catch_up_with(scope).await?)
    }

    /// For an order, which must not act on an inbox that trails the ledger.
    pub(crate) async fn current_snapshot(&self, scope: &Scope) -> Result<Tx> {
        self.project_scope(scope).await?;
        self.snapshot().await
    }

    /// Refuses a new decision on an item that is not pending. An item that is not known passes
    /// unless the decision `is_alone`: the events sent with it may open it.
    pub async fn refusal_of_decision(
        &self,
        event: &Event,
        is_alone: bool,
    ) -> Result<Option<Rejection>> {
        let Body::Decision(decision) = &event.body else { return Ok(None) };
        let mut tx = self.current_snapshot(&event.scope).await?;
        if !ledger::known(&mut tx, &[(&event.scope, &event.id)]).await?.is_empty() {
            return Ok(None);
        }
        let item = items::with_prefix(&mut tx, &event.scope, &decision.item, 1)
            .await?
            .pop()
            .filter(|item| item.id.to_string() == decision.item);
        Ok(match item {
            Some(item) => inbox::check_pending(&item)
                .err()
                .map(|message| Rejection::new(Reason::AlreadyDecided, message)),
            None => is_alone.then(|| {
                Rejection::invalid(
                    "`item` names no item of this scope; give a pending item's whole id",
                )
            }),
        })
    }

    /// Returns once a reviewer's event is recorded.
    pub(crate) async fn submit(&self, sealed: Sealed) -> Result<Position> {
        let message =
            Message::new(Origin::new("review"), Content::of_sealed(Ok(sealed)), Authority::Trusted);
        let receipt = match &self.publisher {
            Some(publisher) => self.submit_through(publisher, message).await?,
            None => record(&self.store, &[message]).await?.remove(0),
        };
        match receipt {
            Receipt::Recorded(position) | Receipt::Duplicate(position) => Ok(position),
            Receipt::Rejected(rejection) => Err(rejection.into()),
        }
    }

    async fn submit_through(&self, publisher: &Publisher, message: Message) -> Result<Receipt> {
        if let Some(refusal) = publisher.refusal(&message) {
            return Err(Error::Broken(refusal.message));
        }
        let place = publisher.publish(std::slice::from_ref(&message)).await?.remove(0)?;
        let start = Instant::now();
        while start.elapsed() < RECORDER_WAIT {
            if let Some(receipt) = self.receipt(&publisher.topic, place, &message).await? {
                return Ok(receipt);
            }
            tokio::time::sleep(POLL).await;
        }
        Err(Error::Unavailable(format!(
            "the event is on the topic at {}, but no recorder has reached it; it takes effect once one does, so check the recorders before you send it again",
            log::origin(&publisher.topic, place)
        )))
    }

    async fn receipt(
        &self,
        topic: &str,
        place: Place,
        message: &Message,
    ) -> Result<Option<Receipt>> {
        let mut tx = self.snapshot().await?;
        let Some(event) = message.content.outline() else { return Ok(None) };
        if let Some(known) = ledger::known(&mut tx, &[(&event.scope, &event.id)]).await?.pop() {
            return Ok(Some(Receipt::Recorded(known.position)));
        }
        let origin = log::origin(topic, place);
        let is_read = cursors::of_topic(&mut tx, topic)
            .await?
            .iter()
            .any(|cursor| cursor.partition == place.partition && cursor.next > place.offset);
        let reject = rejects::between(&mut tx, &[(&origin, &origin)])
            .await?
            .into_iter()
            .max_by_key(|reject| reject.id)
            .filter(|_| is_read);
        Ok(reject.map(|reject| {
            Receipt::Rejected(Rejection { reason: reject.reason, message: reject.message })
        }))
    }
}
