//! The running totals behind the statistics.

use std::collections::BTreeMap;

use thrice_events::{EventId, Position, RevisionRef, Scope, ShortId};
use thrice_rules::{
    holdout::{Arm, Arms},
    totals::{DayTotals, Impact, PatternTotals, RevisionTotals, Totals},
};

use crate::{
    Result, Tx,
    tx::given,
    values::{Value, row, struct_row},
};

struct_row!(DayTotals { runs, failed_runs, recurred, avoided });
struct_row!(RevisionTotals {
    selected,
    recurred,
    avoided,
    unknown,
    missed,
    withheld,
    streak,
    arms
});
struct_row!(Arms { shown, withheld });
struct_row!(Arm { tasks, hit });
struct_row!(Impact { runs, occurrences, wasted_ms });
struct_row!(PatternTotals { template, impact, recovered, first_seen, last_seen });

const DAY: &str = "scope, day, runs, failed_runs, recurred, avoided";
const REVISION: &str =
    "scope, lesson, revision, selected, recurred, avoided, unknown, missed, withheld, streak,
    shown_tasks, shown_hit, withheld_tasks, withheld_hit";
const PATTERN: &str = "scope, pattern, template, runs, occurrences, wasted_ms, recovered, first_seen_ms, last_seen_ms";
const SLICE: &str = "scope, dimension, pattern, value, runs, occurrences, wasted_ms";

/// Adds each scope's batch to what is stored.
pub async fn add(tx: &mut Tx, batches: &[(&Scope, &Totals)]) -> Result<()> {
    let rows = |of: fn(&Scope, &Totals) -> Vec<Vec<Value>>| -> Vec<Vec<Value>> {
        batches.iter().flat_map(|(scope, totals)| of(scope, totals)).collect()
    };

    let counters = rows(|scope, totals| {
        totals.counters.iter().map(|(name, value)| row![scope, name, value]).collect()
    });
    tx.insert(
        "counters AS t",
        given("scope, name, value", counters),
        &adding("scope, name", "value"),
    )
    .await?;

    let days = rows(|scope, totals| {
        totals
            .days
            .iter()
            .map(|(day, new)| {
                row![scope, day, new.runs, new.failed_runs, new.recurred, new.avoided]
            })
            .collect()
    });
    tx.insert(
        "day_totals AS t",
        given(DAY, days),
        &adding("scope, day", "runs failed_runs recurred avoided"),
    )
    .await?;

    let revisions = rows(|scope, totals| {
        let row = |(named, new): (&RevisionRef, &RevisionTotals)| {
            row![
                scope,
                named.lesson,
                named.revision,
                new.selected,
                new.recurred,
                new.avoided,
                new.unknown,
                new.missed,
                new.withheld,
                new.streak,
                new.arms.shown.tasks,
                new.arms.shown.hit,
                new.arms.withheld.tasks,
                new.arms.withheld.hit
            ]
        };
        totals.revisions.iter().map(row).collect()
    });
    let merge = adding(
        "scope, lesson, revision",
        "selected recurred avoided unknown missed withheld shown_tasks shown_hit withheld_tasks withheld_hit",
    ) + ", streak = excluded.streak + CASE WHEN excluded.avoided > 0 THEN 0 ELSE t.streak END";
    tx.insert("revision_totals AS t", given(REVISION, revisions), &merge).await?;

    let patterns = rows(|scope, totals| {
        let row = |(id, new): (&ShortId, &PatternTotals)| {
            let Impact { runs, occurrences, wasted_ms } = new.impact;
            row![
                scope,
                id,
                new.template,
                runs,
                occurrences,
                wasted_ms,
                new.recovered,
                new.first_seen,
                new.last_seen
            ]
        };
        totals.patterns.iter().map(row).collect()
    });
    let merge = adding("pattern, scope", "runs occurrences wasted_ms recovered")
        + ", first_seen_ms = CASE WHEN excluded.first_seen_ms < t.first_seen_ms THEN excluded.first_seen_ms ELSE t.first_seen_ms END
           , last_seen_ms = CASE WHEN excluded.last_seen_ms > t.last_seen_ms THEN excluded.last_seen_ms ELSE t.last_seen_ms END";
    tx.insert("pattern_totals AS t", given(PATTERN, patterns), &merge).await?;

    let slices = rows(|scope, totals| {
        let slices = totals.slices.iter();
        slices
            .map(|((id, dimension, value), new)| {
                row![scope, dimension, id, value, new.runs, new.occurrences, new.wasted_ms]
            })
            .collect()
    });
    let merge = adding("scope, pattern, dimension, value", "runs occurrences wasted_ms");
    tx.insert("pattern_slices AS t", given(SLICE, slices), &merge).await?;

    let runs = rows(|scope, totals| {
        totals.pattern_runs.iter().map(|(id, position)| row![scope, id, position]).collect()
    });
    tx.append("pattern_runs", given("scope, pattern, position", runs)).await?;

    let solved = rows(|scope, totals| totals.solved.iter().map(|task| row![scope, task]).collect());
    tx.run_for(
        given("scope, task", solved),
        "DELETE FROM failed_attempts WHERE (scope, task) IN (SELECT scope, task FROM given)",
    )
    .await?;
    let attempts = rows(|scope, totals| {
        let tasks = totals.failed_attempts.iter();
        tasks
            .flat_map(|(task, positions)| {
                positions.iter().map(move |position| row![scope, task, position])
            })
            .collect()
    });
    tx.append("failed_attempts", given("scope, task, position", attempts)).await?;

    let counted = rows(|scope, totals| {
        totals
            .counted
            .iter()
            .map(|(named, task)| row![scope, named.lesson, named.revision, task])
            .collect()
    });
    tx.insert("trials", given("scope, lesson, revision, task", counted), "ON CONFLICT DO NOTHING")
        .await?;

    let linked = rows(|scope, totals| {
        totals
            .were_unlinked
            .iter()
            .filter(|id| !totals.unlinked.contains_key(id))
            .map(|id| row![scope, id])
            .collect()
    });
    tx.run_for(
        given("scope, handoff", linked),
        "DELETE FROM handoff_links WHERE (scope, handoff) IN (SELECT scope, handoff FROM given)",
    )
    .await?;
    let links = rows(|scope, totals| {
        totals.unlinked.iter().map(|(id, unlinked)| row![scope, id, unlinked]).collect()
    });
    let replace = "ON CONFLICT (scope, handoff) DO UPDATE SET unlinked = excluded.unlinked WHERE t.unlinked <> excluded.unlinked";
    tx.insert("handoff_links AS t", given("scope, handoff, unlinked", links), replace).await
}

fn adding(key: &str, counts: &str) -> String {
    let sums: Vec<String> =
        counts.split(' ').map(|count| format!("{count} = t.{count} + excluded.{count}")).collect();
    format!("ON CONFLICT ({key}) DO UPDATE SET {}", sums.join(", "))
}

pub async fn unlinked(
    tx: &mut Tx,
    handoffs: &[(&Scope, &EventId)],
) -> Result<Vec<(Scope, EventId, i64)>> {
    let handoffs = given("scope, handoff", handoffs.iter().map(|(scope, id)| row![scope, id]));
    let sql = "SELECT h.scope, h.handoff, h.unlinked FROM given g CROSS JOIN handoff_links h
        WHERE h.scope = g.scope AND h.handoff = g.handoff";
    tx.rows_for(handoffs, sql).await
}

/// Those of these tasks that their revision's holdout has counted.
pub async fn counted(
    tx: &mut Tx,
    trials: &[(&Scope, &(RevisionRef, ShortId))],
) -> Result<Vec<(Scope, (RevisionRef, ShortId))>> {
    let rows =
        trials.iter().map(|(scope, (named, task))| row![scope, named.lesson, named.revision, task]);
    let sql = "SELECT t.scope, t.lesson, t.revision, t.task FROM given g CROSS JOIN trials t
        WHERE t.scope = g.scope AND t.lesson = g.lesson AND t.revision = g.revision AND t.task = g.task";
    tx.rows_for(given("scope, lesson, revision, task", rows), sql).await
}

pub async fn counters(tx: &mut Tx, scope: &Scope) -> Result<BTreeMap<String, i64>> {
    let rows = tx.rows("SELECT name, value FROM counters WHERE scope = $1", row![scope]).await?;
    Ok(rows.into_iter().collect())
}

pub async fn days(tx: &mut Tx, scope: &Scope) -> Result<BTreeMap<String, DayTotals>> {
    let rows: Vec<(Scope, _, _)> =
        tx.rows(&format!("SELECT {DAY} FROM day_totals WHERE scope = $1"), row![scope]).await?;
    Ok(rows.into_iter().map(|(_, day, totals)| (day, totals)).collect())
}

pub async fn revisions(
    tx: &mut Tx,
    scope: &Scope,
) -> Result<BTreeMap<RevisionRef, RevisionTotals>> {
    let rows: Vec<(Scope, _, _)> = tx
        .rows(&format!("SELECT {REVISION} FROM revision_totals WHERE scope = $1"), row![scope])
        .await?;
    Ok(rows.into_iter().map(|(_, revision, totals)| (revision, totals)).collect())
}

/// By impact. `search` must stand in the template, in any letter case, or begin the id.
pub async fn patterns(
    tx: &mut Tx,
    scope: &Scope,
    search: &str,
    skip: i64,
    limit: i64,
) -> Result<Vec<(ShortId, PatternTotals)>> {
    let sql = format!(
        r"SELECT {PATTERN} FROM pattern_totals
          WHERE scope = $1 AND ($2 = '' OR lower(template) LIKE '%' || lower($2) || '%' ESCAPE '\' OR pattern LIKE $2 || '%' ESCAPE '\')
          ORDER BY runs DESC, wasted_ms DESC, pattern LIMIT $3 OFFSET $4"
    );
    let literal =
        search.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_").replace('\0', " ");
    let rows: Vec<(Scope, _, _)> = tx.rows(&sql, row![scope, literal, limit, skip]).await?;
    Ok(rows.into_iter().map(|(_, id, totals)| (id, totals)).collect())
}

pub async fn patterns_by_id(
    tx: &mut Tx,
    scope: &Scope,
    ids: &[ShortId],
) -> Result<BTreeMap<ShortId, PatternTotals>> {
    let sql = format!(
        "SELECT {PATTERN} FROM given CROSS JOIN pattern_totals WHERE pattern = id AND scope = owner"
    );
    let rows: Vec<(Scope, _, _)> =
        tx.rows_for(given("owner, id", ids.iter().map(|id| row![scope, id])), &sql).await?;
    Ok(rows.into_iter().map(|(_, id, totals)| (id, totals)).collect())
}

pub async fn pattern_count(tx: &mut Tx, scope: &Scope) -> Result<i64> {
    tx.one("SELECT count(*) FROM pattern_totals WHERE scope = $1", row![scope]).await
}

/// The patterns that only one run has shown.
pub async fn lone_pattern_count(tx: &mut Tx, scope: &Scope) -> Result<i64> {
    tx.one("SELECT count(*) FROM pattern_totals WHERE scope = $1 AND runs = 1", row![scope]).await
}

pub async fn slices(
    tx: &mut Tx,
    scope: &Scope,
    dimension: &str,
    ids: &[ShortId],
) -> Result<Vec<(ShortId, String, Impact)>> {
    let wanted =
        given("scope, dimension, pattern", ids.iter().map(|id| row![scope, dimension, id]));
    let sql = "SELECT s.pattern, s.value, s.runs, s.occurrences, s.wasted_ms FROM given g CROSS JOIN pattern_slices s
        WHERE s.scope = g.scope AND s.dimension = g.dimension AND s.pattern = g.pattern";
    tx.rows_for(wanted, sql).await
}

/// The latest runs with this pattern, newest first.
pub async fn runs_with(
    tx: &mut Tx,
    scope: &Scope,
    pattern: ShortId,
    limit: i64,
) -> Result<Vec<Position>> {
    let sql = "SELECT position FROM pattern_runs WHERE scope = $1 AND pattern = $2 ORDER BY position DESC LIMIT $3";
    tx.rows(sql, row![scope, pattern, limit]).await
}
