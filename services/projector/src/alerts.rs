//! Raises the alerts that a batch's runs call for, in the batch's own transaction.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use thrice_events::{Position, RevisionRef, Scope, ShortId, Subject, Time};
use thrice_rules::{
    Findings,
    alert::Alert,
    holdout::Effect,
    jump::{Jump, PatternRate, Run, RunCounter},
};
use thrice_store::{
    Result, Tx, alerts, items,
    ledger::{self, FindingsRow},
};

use crate::project::Batches;

/// What one scope's share of a batch means for alerts.
#[derive(Default)]
pub(crate) struct Observations {
    entries: Vec<Observed>,
    /// Each run's patterns, one run after the other.
    patterns: Vec<ShortId>,
    /// The revisions whose holdouts have news.
    tried: BTreeSet<RevisionRef>,
}

enum Observed {
    Run { position: Position, rules_version: i64, run: Run, patterns: Range<usize> },
    Grouping,
}

impl Observations {
    /// Entries up to `announced` are being projected again, and are no news.
    pub(crate) fn add(&mut self, entry: &FindingsRow, findings: &Findings, announced: Position) {
        match findings {
            Findings::Outcome(outcome) => {
                let FindingsRow { position, rules_version, received, .. } = *entry;
                let run = Run::new(outcome.at, received, outcome.conversation.as_deref());
                let start = self.patterns.len();
                for pattern in outcome.failures.iter().filter_map(|failure| failure.pattern) {
                    if !self.patterns[start..].contains(&pattern) {
                        self.patterns.push(pattern);
                    }
                }
                let patterns = start..self.patterns.len();
                self.entries.push(Observed::Run { position, rules_version, run, patterns });
                if run.is_fresh() && position > announced {
                    self.tried.extend(outcome.trials.iter().map(|trial| trial.lesson.clone()));
                }
            }
            Findings::Grouping(_) => self.entries.push(Observed::Grouping),
            _ => {}
        }
    }

    fn replay(
        &self,
        ScopeRates { counter, rates, .. }: &mut ScopeRates,
    ) -> Vec<(Position, ShortId, Jump)> {
        let mut jumps = Vec::new();
        for observed in &self.entries {
            let Observed::Run { position, rules_version, run, patterns } = observed else {
                counter.restart();
                continue;
            };
            if counter.count(*run, *rules_version) {
                for pattern in &self.patterns[patterns.clone()] {
                    let jump = rates.entry(*pattern).or_default().hit(counter, *run);
                    jumps.extend(jump.map(|jump| (*position, *pattern, jump)));
                }
            }
        }
        jumps
    }
}

#[derive(Default)]
struct ScopeRates {
    counter: RunCounter,
    rates: BTreeMap<ShortId, PatternRate>,
    /// The patterns that had a rate before the batch.
    stored: BTreeSet<ShortId>,
}

/// The batch's totals and tallies must be saved, and its cursors' `announced` not yet moved.
pub(crate) async fn raise(tx: &mut Tx, batches: &Batches) -> Result<()> {
    let mut states = load_rates(tx, batches).await?;
    let mut raised = Vec::new();
    for alert in hurting_lessons(tx, batches).await? {
        let position = batches[&alert.scope].cursor.position;
        raised.push((alert, Some(position)));
    }
    for (scope, batch) in batches {
        let Some(state) = states.get_mut(scope) else { continue };
        for (position, pattern, jump) in batch.observations.replay(state) {
            if position > batch.cursor.announced {
                let alert = jump_alert(tx, scope, position, pattern, jump).await?;
                raised.extend(alert.map(|alert| (alert, Some(position))));
            }
        }
    }
    let (mut counters, mut new, mut changed) = (Vec::new(), Vec::new(), Vec::new());
    for (scope, state) in &states {
        counters.push((scope, &state.counter));
        for (pattern, rate) in &state.rates {
            let rates = if state.stored.contains(pattern) { &mut changed } else { &mut new };
            rates.push((scope, *pattern, rate));
        }
    }
    alerts::save_run_counters(tx, &counters).await?;
    alerts::add_pattern_rates(tx, &new).await?;
    alerts::save_pattern_rates(tx, &changed).await?;
    alerts::add(tx, &raised).await
}

async fn load_rates(tx: &mut Tx, batches: &Batches) -> Result<BTreeMap<Scope, ScopeRates>> {
    let (mut states, mut scopes, mut patterns) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (scope, batch) in batches {
        if !batch.observations.entries.is_empty() {
            states.insert(scope.clone(), ScopeRates::default());
            scopes.push(scope);
            let distinct = BTreeSet::from_iter(batch.observations.patterns.iter().copied());
            patterns.extend(distinct.into_iter().map(|pattern| (scope, pattern)));
        }
    }
    for (scope, counter) in alerts::run_counters(tx, &scopes).await? {
        states.entry(scope).or_default().counter = counter;
    }
    for (scope, pattern, rate) in alerts::pattern_rates(tx, &patterns).await? {
        let state = states.entry(scope).or_default();
        state.rates.insert(pattern, rate);
        state.stored.insert(pattern);
    }
    Ok(states)
}

/// `None` if the pattern is muted, by itself or as part of a family or a lesson.
async fn jump_alert(
    tx: &mut Tx,
    scope: &Scope,
    position: Position,
    pattern: ShortId,
    jump: Jump,
) -> Result<Option<Alert>> {
    let entry = ledger::findings_at(tx, scope, &[position]).await?.pop();
    let findings = entry.map(|mut entry| entry.take_findings()).transpose()?;
    let Some(Findings::Outcome(outcome)) = findings else { return Ok(None) };
    let Some(failure) = outcome.failures.iter().find(|found| found.pattern == Some(pattern)) else {
        return Ok(None);
    };
    let mut subjects = vec![Subject::Pattern(pattern), Subject::Overlap(pattern)];
    subjects.extend(failure.family_id().map(Subject::Pattern));
    subjects.extend(failure.lesson.clone().map(Subject::Lesson));
    let subjects = Vec::from_iter(subjects.iter().map(|subject| (scope, subject)));
    let is_muted = items::tallies(tx, &subjects).await?.iter().any(|(.., tally)| tally.muted);
    let template = failure.template.as_deref().unwrap_or_default();
    Ok((!is_muted).then(|| Alert::jump(scope, position, pattern, template, jump, Time::now())))
}

async fn hurting_lessons(tx: &mut Tx, batches: &Batches) -> Result<Vec<Alert>> {
    let mut tried = Vec::new();
    for (scope, batch) in batches {
        for lesson in &batch.observations.tried {
            tried.push((scope, lesson, Alert::hurts_id(scope, lesson)));
        }
    }
    let mut raised = Vec::new();
    for (scope, lesson, arms) in alerts::unreported_arms(tx, &tried).await? {
        if arms.effect() != Effect::Hurts {
            continue;
        }
        let subject = Subject::Lesson(lesson.clone());
        let tallies = items::tallies(tx, &[(&scope, &subject)]).await?;
        // A revision that is retired or replaced hurts no more.
        if !tallies.iter().any(|(.., tally)| tally.closed) {
            raised.extend(
                arms.compare().map(|found| Alert::hurts(&scope, &lesson, found, Time::now())),
            );
        }
    }
    Ok(raised)
}
