//! The part of judging that needs no history, done before any lock is taken.

use std::collections::BTreeMap;

use thrice_events::{Body, Event, EvidenceRef, Sealed};

use crate::{
    Failure, Terms, Wants, failures,
    relevance::{self, Word},
    run::{Run, Summary},
};

pub struct Prepared {
    pub sealed: Sealed,
    /// Of the lesson that the event proposes or publishes.
    pub terms: Option<Terms>,
    /// Of the same lesson, by stem.
    pub words: BTreeMap<String, Word>,
    /// Of an outcome: its run, and the parts that are failures if their evidence resolves.
    pub(crate) analysis: Option<(Summary, Vec<Failure>)>,
}

impl Prepared {
    pub fn new(mut sealed: Sealed) -> Self {
        let body = &sealed.event().body;
        let analysis = match body {
            Body::Outcome(outcome) => {
                let run = Run::of(outcome);
                let candidates = failures::candidates(outcome, &run);
                Some((run.summary(), candidates))
            }
            _ => None,
        };
        let words = body.lesson().map(relevance::words).unwrap_or_default();
        let terms = body.lesson().map(Terms::of);
        sealed.shed_steps();
        Self { terms, words, analysis, sealed }
    }

    pub fn event(&self) -> &Event {
        self.sealed.event()
    }

    /// See [`Sealed::outline`].
    pub fn outline(&self) -> &Event {
        self.sealed.outline()
    }

    /// Adds the look-ups that judging this event will make.
    pub fn add_wants(&self, wants: &mut Wants) {
        let body = &self.outline().body;
        if let Some(lesson) = body.lesson() {
            wants.lessons.insert(lesson.id.clone());
            want_evidence(&lesson.evidence, wants);
        }
        let candidates = self.analysis.iter().flat_map(|(_, candidates)| candidates);
        wants.keys.extend(candidates.flat_map(Failure::keys));
        match body {
            Body::Outcome(outcome) => {
                wants.findings.extend(outcome.handoff.clone());
                outcome.checks.iter().for_each(|check| want_evidence(&check.evidence, wants));
                outcome.observations.iter().for_each(|seen| want_evidence(&seen.evidence, wants));
            }
            Body::Handoff(handoff) => {
                wants.cited.extend(handoff.lessons.iter().chain(handoff.held_out()).cloned());
            }
            Body::Proposal(proposal) => wants.findings.extend(proposal.outcomes.iter().cloned()),
            Body::Decision(decision) => {
                wants.items.insert(decision.item.clone());
            }
            Body::Evidence(_) | Body::Lesson { .. } | Body::Mute(_) => {}
        }
    }
}

fn want_evidence(evidence: &[EvidenceRef], wants: &mut Wants) {
    for reference in evidence {
        match reference {
            EvidenceRef::Step(_) => false,
            EvidenceRef::Event(id) => wants.events.insert(id.clone()),
            EvidenceRef::Lesson(revision) => wants.lessons.insert(revision.lesson.clone()),
        };
    }
}
