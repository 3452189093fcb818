//! Alerts, which a rebuild keeps, and the state of the rules that raise them.

use thrice_events::{Position, RevisionRef, Scope, ShortId, Time};
use thrice_rules::{
    alert::Alert,
    holdout::Arms,
    jump::{PatternRate, RunCounter},
};

use crate::{
    Result, Tx,
    tx::given,
    values::{Json, Value, row},
};

const RATE: &str = "scope, pattern, state";

/// Each with the entry that raised it, if one did. One whose id is known is dropped.
pub async fn add(tx: &mut Tx, alerts: &[(Alert, Option<Position>)]) -> Result<()> {
    let rows = alerts.iter().map(|(alert, position)| {
        row![alert.id, alert.scope, alert.kind.to_string(), alert.at, position, Json(alert)]
    });
    let rows = given("id, scope, kind, made_ms, position, alert", rows);
    tx.insert("alerts", rows, "ON CONFLICT DO NOTHING").await
}

pub async fn exists(tx: &mut Tx, scope: &Scope, id: ShortId) -> Result<bool> {
    tx.one("SELECT count(*) FROM alerts WHERE id = $1 AND scope = $2", row![id, scope]).await
}

/// Newest first.
pub async fn list(tx: &mut Tx, scope: &Scope, skip: i64, limit: i64) -> Result<Vec<Alert>> {
    let sql =
        "SELECT alert FROM alerts WHERE scope = $1 ORDER BY made_ms DESC, id LIMIT $2 OFFSET $3";
    let alerts: Vec<Json<Alert>> = tx.rows(sql, row![scope, limit, skip]).await?;
    Ok(alerts.into_iter().map(|alert| alert.0).collect())
}

/// The scopes whose first entry was received before `time`.
pub async fn scopes_begun_before(tx: &mut Tx, time: Time) -> Result<Vec<Scope>> {
    let first = tx.join("ledger l", "l.scope = h.scope AND l.position = 1");
    let sql =
        format!("SELECT h.scope FROM heads h {first} WHERE l.received_ms < $1 ORDER BY h.scope");
    tx.rows(&sql, row![time]).await
}

pub async fn run_counters(tx: &mut Tx, scopes: &[&Scope]) -> Result<Vec<(Scope, RunCounter)>> {
    let stored = tx.join("run_counters c", "c.scope = g.scope");
    let sql = format!("SELECT c.scope, c.state FROM given g {stored}");
    let scopes = given("scope", scopes.iter().map(|scope| row![scope]));
    let rows: Vec<(Scope, Json<RunCounter>)> = tx.rows_for(scopes, &sql).await?;
    Ok(rows.into_iter().map(|(scope, counter)| (scope, counter.0)).collect())
}

pub async fn save_run_counters(tx: &mut Tx, counters: &[(&Scope, &RunCounter)]) -> Result<()> {
    let rows = counters.iter().map(|(scope, counter)| row![scope, Json(counter)]);
    let replace = "ON CONFLICT (scope) DO UPDATE SET state = excluded.state";
    tx.insert("run_counters", given("scope, state", rows), replace).await
}

pub async fn pattern_rates(
    tx: &mut Tx,
    patterns: &[(&Scope, ShortId)],
) -> Result<Vec<(Scope, ShortId, PatternRate)>> {
    let stored = tx.join("pattern_rates r", "r.scope = g.scope AND r.pattern = g.pattern");
    let sql = format!("SELECT r.scope, r.pattern, r.state FROM given g {stored}");
    let patterns = given("scope, pattern", patterns.iter().map(|(scope, id)| row![scope, id]));
    let rows: Vec<(Scope, ShortId, Json<PatternRate>)> = tx.rows_for(patterns, &sql).await?;
    Ok(rows.into_iter().map(|(scope, id, rate)| (scope, id, rate.0)).collect())
}

/// For patterns that have no rate yet.
pub async fn add_pattern_rates(
    tx: &mut Tx,
    rates: &[(&Scope, ShortId, &PatternRate)],
) -> Result<()> {
    tx.append("pattern_rates", RATE, rates.iter().map(rate_row)).await
}

pub async fn save_pattern_rates(
    tx: &mut Tx,
    rates: &[(&Scope, ShortId, &PatternRate)],
) -> Result<()> {
    let replace = "ON CONFLICT (scope, pattern) DO UPDATE SET state = excluded.state";
    tx.insert("pattern_rates", given(RATE, rates.iter().map(rate_row)), replace).await
}

fn rate_row((scope, id, rate): &(&Scope, ShortId, &PatternRate)) -> Vec<Value> {
    row![scope, id, Json(rate)]
}

/// The holdouts of those of these revisions that have no alert with the id given.
pub async fn unreported_arms(
    tx: &mut Tx,
    revisions: &[(&Scope, &RevisionRef, ShortId)],
) -> Result<Vec<(Scope, RevisionRef, Arms)>> {
    let on = "t.scope = g.scope AND t.lesson = g.lesson AND t.revision = g.revision";
    let sql = format!(
        "SELECT t.scope, t.lesson, t.revision, t.shown_tasks, t.shown_hit, t.withheld_tasks, t.withheld_hit
         FROM given g {} WHERE NOT EXISTS (SELECT 1 FROM alerts a WHERE a.id = g.alert AND a.scope = g.scope)",
        tx.join("revision_totals t", on)
    );
    let rows = revisions
        .iter()
        .map(|(scope, named, alert)| row![scope, named.lesson, named.revision, alert]);
    tx.rows_for(given("scope, lesson, revision, alert", rows), &sql).await
}
