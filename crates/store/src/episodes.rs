//! The guard's state for each conversation. It is short-lived, and no part of the ledger.

use thrice_events::{EventId, Scope, Time};
use thrice_rules::guard::Episode;

use crate::{
    Result, Tx,
    values::{Json, row},
};

const LIFE_MS: i64 = 24 * 60 * 60 * 1_000;
/// With each change, which adds at most one.
const SWEPT_MAX: i64 = 8;

pub async fn read(tx: &mut Tx, scope: &Scope, id: &EventId, now: Time) -> Result<Episode> {
    let sql = "SELECT state FROM episodes WHERE id = $2 AND scope = $1 AND expires_ms > $3";
    let states: Vec<Json<Episode>> = tx.rows(sql, row![scope, id, now]).await?;
    Ok(states.into_iter().next().map(|state| state.0).unwrap_or_default())
}

/// Holds the episode until the commit, so that gateways take turns at it.
pub async fn lock(tx: &mut Tx, scope: &Scope, id: &EventId, now: Time) -> Result<Episode> {
    let sql = "INSERT INTO episodes VALUES ($1, $2, '{}', 0) ON CONFLICT (id, scope) DO UPDATE
        SET state = CASE WHEN episodes.expires_ms > $3 THEN episodes.state ELSE '{}' END RETURNING state";
    Ok(tx.one::<Json<Episode>>(sql, row![scope, id, now]).await?.0)
}

/// Those that last changed before `before`.
pub async fn forget(tx: &mut Tx, scope: &Scope, before: Time) -> Result<()> {
    tx.run(
        "DELETE FROM episodes WHERE scope = $1 AND expires_ms < $2",
        row![scope, before.unix_ms() + LIFE_MS],
    )
    .await
}

/// Also deletes a few episodes that have expired.
pub async fn save(
    tx: &mut Tx,
    scope: &Scope,
    id: &EventId,
    episode: &Episode,
    now: Time,
) -> Result<()> {
    let sql = "UPDATE episodes SET state = $3, expires_ms = $4 WHERE id = $2 AND scope = $1";
    tx.run(sql, row![scope, id, Json(episode), now.unix_ms() + LIFE_MS]).await?;
    let sweep = format!(
        "DELETE FROM episodes WHERE (id, scope) IN (SELECT id, scope FROM episodes e WHERE expires_ms <= $1 LIMIT $2 {})",
        tx.skip_locked("e")
    );
    tx.run(&sweep, row![now, SWEPT_MAX]).await
}
