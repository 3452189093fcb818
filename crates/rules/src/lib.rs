//! Thrice's rules, as `docs/rules.md` states them. They take facts and return findings:
//! no I/O, no clock, no randomness.
//!
//! An event is [`seal`]ed and [`Prepared`] on its own, then [`judge`]d against the [`Facts`] of
//! its scope. The [`review`] rules read findings alone.

pub mod chain;
pub mod draft;
mod facts;
mod failures;
mod findings;
mod fit;
pub mod fixes;
pub mod guard;
mod hidden_status;
pub mod holdout;
mod judge;
mod matching;
mod normalise;
pub mod pattern;
mod prepared;
pub mod related;
pub mod relevance;
pub mod repair;
pub mod review;
mod run;
mod shell;
mod step;
pub mod totals;
pub mod twin;
mod verdicts;
mod wasted;
pub mod work;

pub use facts::{Facts, Wants};
pub use findings::{
    DecisionFindings, Failure, Findings, Gaps, HandoffFindings, ItemRef, Match, MuteFindings,
    OutcomeFindings, ProposalFindings, Published, Verdict, VerdictKind,
};
pub use fit::{Key, Terms};
pub use hidden_status::status_by_output;
pub use judge::judge;
pub use normalise::normalise;
pub use prepared::Prepared;
pub use run::{Derived, Phenotype};
use thrice_events::{Event, Refused, Sealed};

/// Rises whenever the same events would give other findings.
pub const RULES_VERSION: i64 = 1;

/// Cleans and validates an event, clipping its outputs so that their patterns stay the same.
pub fn seal(event: Event) -> Result<Sealed, Refused> {
    Sealed::new(event, pattern::key_line_ranges)
}

fn regex(source: &str) -> regex::Regex {
    regex::Regex::new(&ascii_classes(source)).expect("a valid expression")
}

fn regex_set<'a>(sources: impl IntoIterator<Item = &'a str>) -> regex::RegexSet {
    regex::RegexSet::new(sources.into_iter().map(ascii_classes)).expect("valid expressions")
}

/// Unicode classes and word boundaries are slow to build and to run, and they move with Unicode's
/// versions, which findings must not.
fn ascii_classes(source: &str) -> String {
    source.replace(r"\w", "[0-9A-Za-z_]").replace(r"\d", "[0-9]").replace(r"\b", r"(?-u:\b)")
}
