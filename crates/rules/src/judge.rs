//! Admits or refuses one event, and says what it means.

use std::collections::BTreeSet;

use thrice_events::{
    Body, Decision, EventId, Handoff, HandoffStatus, Lesson, Outcome, Proposal, Reason, Rejection,
    Time,
};

use crate::{
    DecisionFindings, Facts, Failure, Findings, HandoffFindings, MuteFindings, OutcomeFindings,
    Prepared, ProposalFindings, Published, Terms, failures, holdout, matching::match_failures,
    repair::task_key, review::Strike, run::Summary, verdicts::verdicts,
};

/// `facts` must answer the event's wants. Duplicates and authority are the recorder's business.
pub fn judge(prepared: &Prepared, facts: &Facts) -> Result<Findings, Rejection> {
    let event = prepared.outline();
    let terms = || prepared.terms.as_ref().expect("an event with a lesson has its terms");
    Ok(match &event.body {
        Body::Outcome(outcome) => {
            let (run, candidates) = prepared.analysis.as_ref().expect("an outcome is analysed");
            Findings::Outcome(Box::new(judge_outcome(outcome, event.at, run, candidates, facts)))
        }
        Body::Evidence(_) => Findings::Evidence {},
        Body::Handoff(handoff) => Findings::Handoff(resolve_citations(&event.id, handoff, facts)),
        Body::Proposal(proposal) => {
            Findings::Proposal(admit_proposal(proposal, event.at, terms(), facts)?)
        }
        Body::Lesson { lesson, .. } => Findings::Lesson(publish(lesson, event.at, terms(), facts)?),
        Body::Decision(Decision { item, action, reviewer, reason, lesson }) => {
            if facts.decided.contains(item) {
                let message = format!(
                    "`item` {item} has been decided already; see `thrice inbox show {item}`"
                );
                return Err(Rejection::new(Reason::AlreadyDecided, message));
            }
            Findings::Decision(DecisionFindings {
                at: event.at,
                item: item.clone(),
                action: *action,
                reviewer: reviewer.clone(),
                reason: reason.clone(),
                published: lesson
                    .as_ref()
                    .map(|lesson| publish(lesson, event.at, terms(), facts))
                    .transpose()?,
            })
        }
        Body::Mute(mute) => Findings::Mute(MuteFindings {
            subject: mute.subject.clone(),
            muted: mute.muted,
            reviewer: mute.reviewer.clone(),
        }),
    })
}

fn judge_outcome(
    outcome: &Outcome,
    at: Option<Time>,
    run: &Summary,
    candidates: &[Failure],
    facts: &Facts,
) -> OutcomeFindings {
    let (mut failures, mut gaps) = failures::confirm(outcome, run, candidates, facts);
    let handoff = outcome.handoff.as_ref().and_then(|id| facts.accepted_handoff(id));
    let verdicts = if outcome.handoff.is_some() && handoff.is_none() {
        gaps.unresolved_handoff = 1;
        Vec::new()
    } else {
        match_failures(&mut failures, handoff, facts);
        verdicts(outcome, run, &failures, handoff.map_or(&[], |handoff| &handoff.cited), facts)
    };
    OutcomeFindings {
        at,
        status: outcome.status,
        task: outcome.task.clone(),
        conversation: outcome.conversation.clone(),
        agent: outcome.agent.clone(),
        model: outcome.model.clone(),
        labels: outcome.labels.clone(),
        handoff: outcome.handoff.clone(),
        steps: run.steps as i64,
        derived: run.derived,
        phenotypes: run.phenotypes.clone(),
        trials: handoff
            .map(|handoff| holdout::trials(handoff, &failures, facts))
            .unwrap_or_default(),
        failures,
        verdicts,
        gaps,
    }
}

fn resolve_citations(id: &EventId, handoff: &Handoff, facts: &Facts) -> HandoffFindings {
    let distinct: BTreeSet<_> = handoff.lessons.iter().cloned().collect();
    let held_out: BTreeSet<_> = handoff
        .held_out()
        .filter(|kept| facts.has_revision(kept) && !distinct.contains(kept))
        .collect();
    let (cited, dangling): (Vec<_>, Vec<_>) =
        distinct.into_iter().partition(|cited| facts.has_revision(cited));
    HandoffFindings {
        accepted: handoff.status == HandoffStatus::Accepted,
        cited,
        withheld: handoff.withheld.clone(),
        unresolved_citations: dangling.len() as i64,
        holdout_task: handoff
            .kind
            .map(|_| task_key(handoff.task.as_deref().unwrap_or(id.as_str()))),
        held_out: held_out.into_iter().cloned().collect(),
    }
}

fn admit_proposal(
    proposal: &Proposal,
    at: Option<Time>,
    terms: &Terms,
    facts: &Facts,
) -> Result<ProposalFindings, Rejection> {
    let lesson = &proposal.lesson;
    check_lesson(lesson, terms, facts)?;
    let mut shown_by: Vec<Strike> = proposal
        .outcomes
        .iter()
        .filter_map(|id| {
            let (position, Findings::Outcome(outcome)) = facts.findings.get(id)? else {
                return None;
            };
            let failure = outcome.failures.iter().find(|failure| terms.fits(failure))?;
            Some(Strike { outcome: id.clone(), position: *position, item: failure.item })
        })
        .collect();
    shown_by.sort_by_key(|strike| strike.position);
    shown_by.dedup();
    if shown_by.is_empty() {
        return Err(Rejection::new(
            Reason::UnsupportedProposal,
            "`outcomes` names none with a failure that the lesson would match; \
             cite a recorded outcome that shows it, with evidence",
        ));
    }
    let title = lesson.title.clone().unwrap_or_else(|| lesson.id.clone());
    Ok(ProposalFindings { at, lesson: lesson.reference(), title, shown_by })
}

fn publish(
    lesson: &Lesson,
    at: Option<Time>,
    terms: &Terms,
    facts: &Facts,
) -> Result<Published, Rejection> {
    check_lesson(lesson, terms, facts)?;
    let next = facts.head(&lesson.id) + 1;
    if lesson.revision != next {
        let Lesson { id, revision, .. } = lesson;
        let message = format!(
            "`lesson.revision` is {revision}, but the next revision of {id} is {next}; read its head, then publish {next}"
        );
        return Err(Rejection::new(Reason::StaleRevision, message));
    }
    Ok(Published {
        at,
        lesson: lesson.reference(),
        surface: lesson.surface,
        retired: lesson.retired,
        patterns: terms.patterns().collect(),
    })
}

fn check_lesson(lesson: &Lesson, terms: &Terms, facts: &Facts) -> Result<(), Rejection> {
    if terms.keys.is_empty() {
        return Err(Rejection::invalid(
            "`lesson.cue` has no visible text and there are no `examples`, so the lesson would fit nothing; add either",
        ));
    }
    match lesson.evidence.iter().find(|cited| !facts.resolves(cited, 0)) {
        Some(cited) => Err(Rejection::invalid(format!(
            "`lesson.evidence` cites {cited}, which this scope has not recorded; send it first"
        ))),
        None => Ok(()),
    }
}
