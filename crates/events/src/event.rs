//! The seven types of event. Serialising one gives its canonical form.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{EventId, Lesson, Outcome, RevisionRef, Scope, Subject, Time, is_default};

#[derive(Clone, PartialEq, Debug, Serialize, JsonSchema)]
pub struct Event {
    pub scope: Scope,
    pub id: EventId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Clone, PartialEq, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Body {
    Outcome(Outcome),
    Evidence(Evidence),
    Handoff(Handoff),
    Proposal(Proposal),
    Lesson {
        lesson: Lesson,
        #[serde(skip_serializing_if = "Option::is_none")]
        reviewer: Option<String>,
    },
    Decision(Decision),
    Mute(Mute),
}

impl Body {
    pub fn event_type(&self) -> EventType {
        match self {
            Self::Outcome(_) => EventType::Outcome,
            Self::Evidence(_) => EventType::Evidence,
            Self::Handoff(_) => EventType::Handoff,
            Self::Proposal(_) => EventType::Proposal,
            Self::Lesson { .. } => EventType::Lesson,
            Self::Decision(_) => EventType::Decision,
            Self::Mute(_) => EventType::Mute,
        }
    }

    /// The lesson that the event proposes or publishes.
    pub fn lesson(&self) -> Option<&Lesson> {
        match self {
            Self::Lesson { lesson, .. } | Self::Proposal(Proposal { lesson, .. }) => Some(lesson),
            Self::Decision(decision) => decision.lesson.as_ref(),
            _ => None,
        }
    }
}

#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    Debug,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventType {
    Outcome,
    Evidence,
    Handoff,
    Proposal,
    Lesson,
    Decision,
    Mute,
}

impl EventType {
    /// Lessons reach every agent's context, so agents must not be able to write them.
    pub fn needs_reviewer(self) -> bool {
        matches!(self, Self::Lesson | Self::Decision | Self::Mute)
    }

    /// Whether the body lies apart from the ledger, where it can be erased.
    pub fn is_erasable(self) -> bool {
        matches!(self, Self::Outcome | Self::Evidence)
    }
}

#[derive(Clone, PartialEq, Debug, Serialize, JsonSchema)]
pub struct Evidence {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// The record that a run was given certain lesson revisions.
#[derive(Clone, PartialEq, Debug, Serialize, JsonSchema)]
pub struct Handoff {
    #[serde(skip_serializing_if = "is_default")]
    pub status: HandoffStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lessons: Vec<RevisionRef>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<RevisionRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<HandoffKind>,
}

impl Handoff {
    /// The revisions that a holdout withheld.
    pub fn held_out(&self) -> impl Iterator<Item = &RevisionRef> {
        self.withheld.iter().filter(|_| self.kind == Some(HandoffKind::Holdout))
    }
}

#[derive(Clone, Copy, PartialEq, Debug, Serialize, JsonSchema, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HandoffKind {
    /// Chance alone decided which of its lessons were given and which withheld.
    Holdout,
}

#[derive(
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Debug,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HandoffStatus {
    #[default]
    Accepted,
    Declined,
    NeedsClarification,
}

#[derive(Clone, PartialEq, Debug, Serialize, JsonSchema)]
pub struct Proposal {
    pub lesson: Lesson,
    /// Outcomes that show the failure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outcomes: Vec<EventId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, PartialEq, Debug, Serialize, JsonSchema)]
pub struct Decision {
    pub item: String,
    pub action: Action,
    pub reviewer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lesson: Option<Lesson>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Approve,
    Resolve,
    Reject,
}

#[derive(Clone, PartialEq, Debug, Serialize, JsonSchema)]
pub struct Mute {
    pub subject: Subject,
    pub muted: bool,
    pub reviewer: String,
}
