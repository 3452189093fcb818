//! Projects the next entries of some scopes, in a bounded number of statements.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Instant,
};

use futures_util::future::{BoxFuture, join};
use thrice_events::{Position, Scope};
use thrice_rules::review::Item;
use thrice_runtime::telemetry::{Stage, metrics};
use thrice_store::{
    Result, Tx, grouping, item_history, items,
    ledger::{self, FindingsRow},
    outbox,
    per_scope::of,
    progress::{self, Progress},
    runs, strikes, totals,
};

use crate::{alerts, look_up::look_up, scope_batch::ScopeBatch};

/// A batch is read in this many slices, so that only its sums need stay in memory.
const SLICES: u64 = 16;
/// It ends early once those come to this many rows.
const ROWS_MAX: usize = 140_000;
/// Entries with this many rows each gain little from a large batch, which holds SQLite's one lock.
const LARGE_ENTRY_ROWS: usize = 200;
const LARGE_ENTRIES_ROWS_MAX: usize = 30_000;
/// A slice asks for no more entries than come to this, if they are as large as the last slice's.
const SLICE_BYTES: usize = 2 << 20;
/// A slice of this many entries is applied on another thread, while the next is read.
const OVERLAP_ENTRIES_MIN: usize = 1_000;

pub(crate) type Batches = BTreeMap<Scope, ScopeBatch>;

/// `cursors` must be claimed in `transaction`, which this commits. Returns how many entries were projected.
/// `entry_bytes` carries the mean weight of the last slice's findings from batch to batch.
/// Boxed, so that it is compiled here and not in each caller.
pub(crate) fn project(
    transaction: Tx,
    cursors: Vec<Progress>,
    batch_entries: i64,
    entry_bytes: &AtomicUsize,
) -> BoxFuture<'_, Result<u64>> {
    Box::pin(project_slices(transaction, cursors, batch_entries, entry_bytes))
}

async fn project_slices(
    mut transaction: Tx,
    cursors: Vec<Progress>,
    batch_entries: i64,
    entry_bytes: &AtomicUsize,
) -> Result<u64> {
    let (tx, began) = (&mut transaction, Instant::now());
    let mut batches: Batches =
        cursors.into_iter().map(|cursor| (cursor.scope.clone(), ScopeBatch::new(cursor))).collect();
    batches.retain(|_, batch| batch.behind() > 0);
    if batches.is_empty() {
        return Ok(0);
    }
    // A migration only rewinds the cursor, so that it is quick.
    for ScopeBatch { cursor, .. } in batches.values() {
        if cursor.position == Position(0) && cursor.announced > Position(0) {
            progress::reset(tx, &cursor.scope).await?;
        }
    }
    let planned =
        batches.values().map(ScopeBatch::behind).sum::<i64>().min(batch_entries.max(1)) as usize;
    let slice_entries = batch_entries.unsigned_abs().div_ceil(SLICES) as i64;
    let (mut stage, mut size) = (Stage::internal("project", planned), 0);
    let next_slice = |batches: &Batches| {
        let fitting = SLICE_BYTES / entry_bytes.load(Relaxed).max(1);
        next_ranges(batches, slice_entries.min(fitting as i64))
    };
    let mut read_ahead = None;
    while read_ahead.is_some() || (size < planned && !is_full(&batches, size)) {
        let entries = match read_ahead.take() {
            Some(entries) => entries,
            None => ledger::ranges(tx, &next_slice(&batches)).await?,
        };
        let (count, bytes) =
            (entries.len(), entries.iter().map(FindingsRow::weight).sum::<usize>());
        take_slice(&mut batches, entries)?;
        entry_bytes.store(bytes / count, Relaxed);
        size += count;
        while has_unplanned(&batches) {
            for batch in batches.values_mut() {
                batch.plan(tx).await?;
            }
            look_up(tx, &mut batches).await?;
            let wants_more = size < planned && !is_full(&batches, size);
            if count < OVERLAP_ENTRIES_MIN || !wants_more || has_unplanned(&batches) {
                apply(&mut batches, &mut stage);
                continue;
            }
            let ranges = next_slice(&batches);
            let applied = tokio::task::spawn_blocking(move || {
                apply(&mut batches, &mut stage);
                (batches, stage)
            });
            read_ahead = Some(ledger::ranges(tx, &ranges).await?);
            (batches, stage) = applied.await.expect("applying entries does not panic");
        }
    }
    save(tx, &mut batches).await?;
    // Freeing a large batch takes about as long as the commit.
    join(transaction.commit(), async { drop(batches) }).await.0?;
    metrics::batch("project", size, began);
    stage.done();
    Ok(size as u64)
}

fn is_full(batches: &Batches, entries: usize) -> bool {
    let rows: usize = batches.values().map(ScopeBatch::row_count).sum();
    rows >= (LARGE_ENTRY_ROWS * entries).clamp(LARGE_ENTRIES_ROWS_MAX, ROWS_MAX)
}

fn has_unplanned(batches: &Batches) -> bool {
    batches.values().any(ScopeBatch::has_unplanned)
}

fn apply(batches: &mut Batches, stage: &mut Stage) {
    batches.values_mut().for_each(|batch| batch.apply_planned(stage));
}

/// Shares `room` entries out among the scopes that are behind.
fn next_ranges(batches: &Batches, mut room: i64) -> Vec<(Scope, Position, Position)> {
    let mut behind: Vec<&ScopeBatch> =
        batches.values().filter(|batch| batch.behind() > 0).collect();
    // What a quiet scope leaves of its share goes to the busier ones.
    behind.sort_by_key(|batch| batch.behind());
    let mut ranges = Vec::new();
    for (index, batch) in behind.iter().enumerate() {
        let Progress { scope, position, .. } = &batch.cursor;
        let share = (room / (behind.len() - index) as i64).clamp(1, batch.behind());
        ranges.push((scope.clone(), *position, Position(position.0 + share)));
        room -= share;
    }
    ranges
}

/// Some scope must be behind, so an empty slice is a gap in the ledger.
fn take_slice(batches: &mut Batches, entries: Vec<FindingsRow>) -> Result<()> {
    if entries.is_empty()
        && let Some(batch) = batches.values().find(|batch| batch.behind() > 0)
    {
        return Err(batch.gap());
    }
    entries.into_iter().try_for_each(|entry| of(batches, &entry.scope).take(entry))
}

async fn save(tx: &mut Tx, batches: &mut Batches) -> Result<()> {
    let (mut new_tallies, mut changed_tallies) = (Vec::new(), Vec::new());
    let (mut rounds, mut changes) = (Vec::new(), Vec::new());
    let mut latest: BTreeMap<_, &Item> = BTreeMap::new();
    for (scope, ScopeBatch { review, stored_tallies, cursor, causes, .. }) in batches.iter() {
        for (change, trace) in review.changes.iter().zip(causes) {
            latest.insert((scope, change.id), change);
            changes.extend((change.version > cursor.announced).then(|| (change, trace.clone())));
        }
        for (subject, tally) in &review.tallies {
            match stored_tallies.get(subject) {
                None => new_tallies.push((scope, subject, tally)),
                Some(stored) if stored == tally => continue,
                Some(_) => changed_tallies.push((scope, subject, tally)),
            }
            latest.extend(tally.pending.iter().map(|item| ((scope, item.id), item)));
        }
        rounds.extend(
            review.conversations.iter().map(|(conversation, round)| (scope, conversation, *round)),
        );
    }
    totals::add(
        tx,
        &batches.iter().map(|(scope, batch)| (scope, &batch.totals)).collect::<Vec<_>>(),
    )
    .await?;
    runs::append(
        tx,
        &batches.iter().map(|(scope, batch)| (scope, &batch.rows)).collect::<Vec<_>>(),
    )
    .await?;
    let (mut records, mut history) = (Vec::new(), Vec::new());
    for (scope, batch) in batches.iter() {
        totals::correct(tx, scope, &batch.totals).await?;
        grouping::save_successors(tx, scope, &batch.successors).await?;
        history.extend(batch.review.history.iter().map(|row| (scope, row)));
        for (subject, of_runs) in &batch.review.strikes {
            records.extend(of_runs.iter().map(|(run, record)| (scope, subject, *run, record)));
        }
    }
    strikes::save(tx, records).await?;
    items::add_tallies(tx, &new_tallies).await?;
    items::save_tallies(tx, &changed_tallies).await?;
    items::save_rounds(tx, &rounds).await?;
    items::save(tx, &latest.into_values().collect::<Vec<_>>()).await?;
    item_history::append(tx, &history).await?;
    outbox::announce_items(tx, &changes).await?;
    alerts::raise(tx, batches).await?;

    for ScopeBatch { cursor, .. } in batches.values_mut() {
        cursor.announced = cursor.announced.max(cursor.position);
    }
    progress::save(tx, &batches.values().map(|batch| &batch.cursor).collect::<Vec<_>>()).await
}
