//! `POST /v1/events`

use std::collections::BTreeSet;

use axum::{
    Json,
    extract::{Request, State},
    http::StatusCode,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thrice_desk::{
    access::{Role, Token},
    random_hex,
};
use thrice_events::{Body, Decision, EventId, Mute, Position, Reason, Rejection, Scope};
use thrice_importers::Found;
use thrice_recorder::{Authority, Content, Message, Receipt};
use thrice_store::rejects::Origin;
use thrice_telemetry::{Trace, metrics};

use super::{AGENTS, Caller, handlers::query};
use crate::{Problem, Shared, problem::Answer};

pub(super) const EVENTS_MAX: usize = 10_000;
/// A smaller body is judged where it is: handing it to another thread would cost more.
const INLINE_BYTES_MAX: usize = 32 << 10;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Options {
    /// For events that name none. By default the token's only scope, or else `default`.
    scope: Option<Scope>,
    /// Answer only once the statistics and the inbox have the events too. Not with Kafka.
    #[serde(default)]
    projected: bool,
}

/// The four counts add up to the events that were sent.
#[derive(Default, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Results {
    pub recorded: u64,
    pub duplicate: u64,
    /// Acknowledged by Kafka. A recorder judges them next.
    pub published: u64,
    pub rejected: u64,
    /// In the order sent.
    pub results: Vec<EventResult>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EventResult {
    /// Where the event begins in the body.
    pub line: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<EventId>,
    pub result: Fate,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Recorded,
    Duplicate,
    Published,
    Rejected,
}

impl Results {
    fn add(&mut self, line: i64, id: Option<EventId>, receipt: Option<Receipt>) {
        let (result, count, position, rejection) = match receipt {
            Some(Receipt::Recorded(position)) => {
                (Fate::Recorded, &mut self.recorded, Some(position), None)
            }
            Some(Receipt::Duplicate(position)) => {
                (Fate::Duplicate, &mut self.duplicate, Some(position), None)
            }
            Some(Receipt::Rejected(rejection)) => {
                (Fate::Rejected, &mut self.rejected, None, Some(rejection))
            }
            None => (Fate::Published, &mut self.published, None, None),
        };
        *count += 1;
        let (reason, message) =
            rejection.map(|rejection| (rejection.reason, rejection.message)).unzip();
        self.results.push(EventResult { line, id, result, position, reason, message });
    }

    pub(crate) fn count(&self) {
        let counts = [
            ("recorded", self.recorded),
            ("duplicate", self.duplicate),
            ("published", self.published),
            ("rejected", self.rejected),
        ];
        counts.into_iter().for_each(|(result, events)| metrics::HTTP_EVENTS.add(result, events));
    }

    /// A client that looks only at the status must not take a total refusal for success.
    fn into_answer(self) -> Answer<Json<Self>> {
        let Some(first) =
            self.results.first().filter(|_| self.rejected == self.results.len() as u64)
        else {
            return Ok(Json(self));
        };
        let status = match first.reason {
            Some(Reason::Unauthorized) => StatusCode::FORBIDDEN,
            Some(Reason::Conflict | Reason::StaleRevision | Reason::AlreadyDecided) => {
                StatusCode::CONFLICT
            }
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        let mut problem = Problem::new(
            status,
            format!("line {}: {}", first.line, first.message.as_deref().unwrap_or_default()),
        );
        problem.events = Some(Box::new(self));
        Err(problem)
    }
}

pub(super) async fn post(
    State(gateway): State<Shared>,
    caller: Caller,
    request: Request,
) -> Answer<Json<Results>> {
    caller.needs(AGENTS)?;
    let (Caller(token), Options { scope, projected }) = (caller, query(request.uri())?);
    let scope = scope.unwrap_or_else(|| {
        if let [only] = &token.scopes[..] { only.clone() } else { Scope::default() }
    });
    let trace = Trace::from_headers(|name| Some(request.headers().get(name)?.as_bytes()));
    let body = gateway.load.read(request, usize::MAX).await?;
    let read = || read(&body.bytes, &scope, &token);
    let messages = if body.bytes.len() > INLINE_BYTES_MAX {
        tokio::task::block_in_place(read)
    } else {
        read()
    }?;

    let is_alone = messages.len() == 1;
    let (mut slots, mut admitted, mut scopes) = (Vec::new(), Vec::new(), BTreeSet::new());
    for message in messages {
        let (scope, event) = (message.content.scope(), message.content.outline());
        // Nothing of these is stored: a reject in a foreign scope would be a write to it.
        let refusal = match event {
            _ if !token.covers(scope) => Some(Rejection::new(
                Reason::Unauthorized,
                format!("`scope` {scope} is not covered by this token; use one that does"),
            )),
            Some(event) if token.role == Role::Reviewer => {
                gateway.desk.refusal_of_decision(event, is_alone).await?
            }
            _ => None,
        };
        slots.push((
            message.origin.number.unwrap_or(0),
            event.map(|event| event.id.clone()),
            refusal.clone(),
        ));
        if refusal.is_none() {
            scopes.insert(scope.clone());
            admitted.push(Message { trace: trace.clone(), ..message });
        }
    }
    let mut fates =
        if admitted.is_empty() { Vec::new() } else { gateway.intake.submit(admitted).await? }
            .into_iter();
    let mut results = Results::default();
    for (line, id, refusal) in slots {
        results.add(
            line,
            id,
            refusal
                .map_or_else(|| fates.next().flatten(), |refusal| Some(Receipt::Rejected(refusal))),
        );
    }
    results.count();
    for scope in scopes.iter().filter(|_| projected) {
        gateway.desk.project_scope(scope).await?;
    }
    results.into_answer()
}

fn read(body: &[u8], scope: &Scope, token: &Token) -> Answer<Vec<Message>> {
    // Each request is an origin of its own, so that looking up its rejects never grows with history.
    let request = Origin::new(&format!("http/{}/{}", token.name, random_hex::<4>()));
    let authority = if token.role == Role::Reviewer {
        Authority::Trusted
    } else {
        Authority::Lacking("the token is an agent's; send a `proposal` instead")
    };
    let mut messages = Vec::new();
    for found in thrice_importers::events::read(body, scope) {
        let Found { line, mut event, .. } = found.map_err(Problem::bad_request)?;
        if messages.len() == EVENTS_MAX {
            return Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body holds more than {EVENTS_MAX} events; send fewer at a time"),
            ));
        }
        match event.as_mut().map(|event| &mut event.body) {
            Ok(Body::Decision(Decision { reviewer, .. }) | Body::Mute(Mute { reviewer, .. })) => {
                reviewer.clone_from(&token.name)
            }
            Ok(Body::Lesson { reviewer, .. }) => *reviewer = Some(token.name.clone()),
            _ => {}
        }
        let content = event.map_or_else(Content::Refused, Content::of_event);
        // A retry would record a kept body as it stands, with whatever reviewer it names.
        let authority = if content.outline().is_some() {
            authority
        } else {
            Authority::Lacking("it was no event")
        };
        messages.push(Message::new(request.at(line.unwrap_or(1)), content, authority));
    }
    if messages.is_empty() && body.trim_ascii().is_empty() {
        return Err(Problem::bad_request(
            "the body is empty; send an event, an array of them or JSON Lines",
        ));
    }
    Ok(messages)
}
