//! A scope's totals: the projector's running ones or, under a filter, added up from the ledger.

use std::{cmp::Reverse, collections::BTreeMap};

use thrice_events::{Position, RevisionRef, Scope, ShortId};
use thrice_rules::{
    Findings,
    totals::{DayTotals, Impact, PatternTotals, RevisionTotals, Totals},
};
use thrice_store::{Tx, ledger, progress, totals};

use crate::{Result, filter::Filter};

const SCAN_ENTRIES: i64 = 5_000;

pub(crate) struct Figures<'a> {
    tx: &'a mut Tx,
    scope: &'a Scope,
    filtered: Option<Totals>,
}

/// Hands each entry's findings to `visit`, from `after` to where the projector is.
pub(crate) async fn scan(
    tx: &mut Tx,
    scope: &Scope,
    mut after: Position,
    mut visit: impl FnMut(&ledger::Judged, &Findings),
) -> Result<()> {
    let end = progress::position(tx, scope).await?;
    while after < end {
        let until = end.min(Position(after.0 + SCAN_ENTRIES));
        let entries = ledger::range(tx, scope, after, until).await?;
        after = entries.last().map_or(until, |entry| entry.position);
        for mut entry in entries {
            let findings = entry.take_findings()?;
            visit(&entry, &findings);
        }
    }
    Ok(())
}

impl<'a> Figures<'a> {
    /// `dimension` is the one that [`Figures::slices`] will be asked for, beside `status`.
    pub(crate) async fn new(
        tx: &'a mut Tx,
        scope: &'a Scope,
        filter: &Filter,
        dimension: &str,
    ) -> Result<Self> {
        if filter.is_empty() {
            return Ok(Self { tx, scope, filtered: None });
        }
        let mut sum = Totals::default();
        scan(tx, scope, Position(0), |entry, findings| {
            if matches!(findings, Findings::Outcome(outcome) if filter.admits(outcome, entry.received)) {
                sum.add(entry.position, &entry.id, entry.received, findings);
            }
            // What grows with every run is not needed here.
            if entry.position.0 % SCAN_ENTRIES == 0 {
                sum.pattern_runs.clear();
                sum.solved.clear();
                sum.failed_attempts.clear();
                sum.unlinked.clear();
                sum.slices.retain(|(_, of, _), _| of == dimension || of == "status");
            }
        })
        .await?;
        Ok(Self { tx, scope, filtered: Some(sum) })
    }

    pub(crate) async fn counters(&mut self) -> Result<BTreeMap<String, i64>> {
        Ok(match &self.filtered {
            Some(sum) => sum.counters.clone(),
            None => totals::counters(self.tx, self.scope).await?,
        })
    }

    pub(crate) async fn days(&mut self) -> Result<BTreeMap<String, DayTotals>> {
        Ok(match &self.filtered {
            Some(sum) => sum.days.clone(),
            None => totals::days(self.tx, self.scope).await?,
        })
    }

    pub(crate) async fn revisions(&mut self) -> Result<BTreeMap<RevisionRef, RevisionTotals>> {
        Ok(match &self.filtered {
            Some(sum) => sum.revisions.clone(),
            None => totals::revisions(self.tx, self.scope).await?,
        })
    }

    pub(crate) async fn pattern_count(&mut self) -> Result<i64> {
        Ok(match &self.filtered {
            Some(sum) => sum.patterns.len() as i64,
            None => totals::pattern_count(self.tx, self.scope).await?,
        })
    }

    /// By impact.
    pub(crate) async fn patterns(
        &mut self,
        search: &str,
        skip: i64,
        limit: i64,
    ) -> Result<Vec<(ShortId, PatternTotals)>> {
        let Some(sum) = &self.filtered else {
            return Ok(totals::patterns(self.tx, self.scope, search, skip, limit).await?);
        };
        let lower = search.to_ascii_lowercase();
        let mut found: Vec<_> = sum
            .patterns
            .iter()
            .filter(|(id, found)| {
                found.template.to_ascii_lowercase().contains(&lower)
                    || id.to_string().starts_with(search)
            })
            .collect();
        found.sort_by_key(|(id, found)| {
            (Reverse((found.impact.runs, found.impact.wasted_ms)), **id)
        });
        Ok(found
            .into_iter()
            .skip(skip as usize)
            .take(limit as usize)
            .map(|(id, found)| (*id, found.clone()))
            .collect())
    }

    pub(crate) async fn patterns_by_id(
        &mut self,
        ids: &[ShortId],
    ) -> Result<BTreeMap<ShortId, PatternTotals>> {
        Ok(match &self.filtered {
            Some(sum) => {
                ids.iter().filter_map(|id| Some((*id, sum.patterns.get(id)?.clone()))).collect()
            }
            None => totals::patterns_by_id(self.tx, self.scope, ids).await?,
        })
    }

    /// Each of these patterns, divided by the values of `dimension`.
    pub(crate) async fn slices(
        &mut self,
        dimension: &str,
        ids: &[ShortId],
    ) -> Result<BTreeMap<ShortId, BTreeMap<String, Impact>>> {
        let rows = match &self.filtered {
            Some(sum) => {
                let of_dimension = sum.slices.iter().filter(|((_, of, _), _)| of == dimension);
                of_dimension.map(|((id, _, value), impact)| (*id, value.clone(), *impact)).collect()
            }
            None => totals::slices(self.tx, self.scope, dimension, ids).await?,
        };
        let mut slices: BTreeMap<ShortId, BTreeMap<String, Impact>> = BTreeMap::new();
        for (id, value, impact) in rows {
            slices.entry(id).or_default().insert(value, impact);
        }
        Ok(slices)
    }
}
