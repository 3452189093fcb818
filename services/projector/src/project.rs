//! Projects the next entries of some scopes, in a bounded number of statements.

use std::{collections::BTreeMap, time::Instant};

use thrice_events::{Position, Scope};
use thrice_rules::review::Item;
use thrice_store::{
    Result, Tx, items, ledger, outbox,
    per_scope::{by_scope, of},
    progress::{self, Progress},
    totals,
};
use thrice_telemetry::{Stage, metrics};

use crate::part::Part;

/// A batch is read in this many slices, so that only its sums need stay in memory.
const SLICES: u64 = 16;
/// It ends early once those come to this many rows.
const ROWS_MAX: usize = 100_000;

type Parts = BTreeMap<Scope, Part>;

/// `cursors` must be claimed in `transaction`, which this commits. Returns how many entries were projected.
pub(crate) async fn project(
    mut transaction: Tx,
    cursors: Vec<Progress>,
    batch_entries: i64,
) -> Result<u64> {
    let (tx, began) = (&mut transaction, Instant::now());
    let mut parts: Parts =
        cursors.into_iter().map(|cursor| (cursor.scope.clone(), Part::new(cursor))).collect();
    parts.retain(|_, part| part.behind() > 0);
    if parts.is_empty() {
        return Ok(0);
    }
    let planned = parts.values().map(Part::behind).sum::<i64>().min(batch_entries.max(1)) as usize;
    let slice_entries = batch_entries.unsigned_abs().div_ceil(SLICES) as i64;
    let (mut stage, mut size) = (Stage::internal("project", planned), 0);
    while size < planned && parts.values().map(Part::rows).sum::<usize>() < ROWS_MAX {
        size += read_slice(tx, &mut parts, slice_entries).await?;
        look_up(tx, &mut parts).await?;
        parts.values_mut().for_each(|part| part.apply_slice(&mut stage));
    }
    save(tx, &mut parts).await?;
    transaction.commit().await?;
    metrics::batch("project", size, began);
    stage.done();
    Ok(size as u64)
}

/// Some scope must be behind. Returns how many entries it read.
async fn read_slice(tx: &mut Tx, parts: &mut Parts, mut room: i64) -> Result<usize> {
    let mut behind: Vec<&Part> = parts.values().filter(|part| part.behind() > 0).collect();
    // What a quiet scope leaves of its share goes to the busier ones.
    behind.sort_by_key(|part| part.behind());
    let mut ranges = Vec::new();
    for (index, part) in behind.iter().enumerate() {
        let Progress { scope, position, .. } = &part.cursor;
        let share = (room / (behind.len() - index) as i64).clamp(1, part.behind());
        ranges.push((scope, *position, Position(position.0 + share)));
        room -= share;
    }
    let entries = ledger::ranges(tx, &ranges).await?;
    let count = entries.len();
    if count == 0 {
        return Err(behind[0].gap());
    }
    entries.into_iter().try_for_each(|entry| of(parts, &entry.scope).take(entry))?;
    Ok(count)
}

async fn look_up(tx: &mut Tx, parts: &mut Parts) -> Result<()> {
    let mut subjects =
        items::subjects_of(tx, &by_scope(parts, |part| &part.wants.review.items)).await?;
    let revising: Vec<&Scope> = parts
        .iter()
        .filter(|(_, part)| part.wants.review.overlaps)
        .map(|(scope, _)| scope)
        .collect();
    subjects.extend(items::pending_overlaps(tx, &revising).await?);
    for (scope, subject) in subjects {
        of(parts, &scope).wants.review.subjects.insert(subject);
    }
    parts.values_mut().for_each(Part::forgo_what_is_known);
    let mut tallies =
        items::tallies(tx, &by_scope(parts, |part| &part.wants.review.subjects)).await?;
    tallies.extend(
        items::struck_tallies(tx, &by_scope(parts, |part| &part.wants.review.cleared)).await?,
    );
    for (scope, subject, tally) in tallies {
        let part = of(parts, &scope);
        part.stored_tallies.insert(subject.clone(), tally.clone());
        part.review.tallies.insert(subject, tally);
    }
    for (scope, conversation, round) in
        items::rounds(tx, &by_scope(parts, |part| &part.wants.review.conversations)).await?
    {
        of(parts, &scope).review.conversations.insert(conversation, round);
    }
    for (scope, handoff, unlinked) in
        totals::unlinked(tx, &by_scope(parts, |part| &part.wants.handoffs)).await?
    {
        let totals = &mut of(parts, &scope).totals;
        totals.were_unlinked.push(handoff.clone());
        totals.unlinked.insert(handoff, unlinked);
    }
    for (scope, trial) in totals::counted(tx, &by_scope(parts, |part| &part.wants.trials)).await? {
        of(parts, &scope).totals.counted.insert(trial);
    }
    Ok(())
}

async fn save(tx: &mut Tx, parts: &mut Parts) -> Result<()> {
    let (mut new_tallies, mut changed_tallies) = (Vec::new(), Vec::new());
    let (mut rounds, mut news) = (Vec::new(), Vec::new());
    let mut latest: BTreeMap<_, &Item> = BTreeMap::new();
    for (scope, Part { review, stored_tallies, cursor, causes, .. }) in parts.iter() {
        for (change, (trace, received)) in review.changes.iter().zip(causes) {
            latest.insert((scope, change.id), change);
            news.extend(
                (change.version > cursor.announced).then(|| (change, trace.clone(), *received)),
            );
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
    totals::add(tx, &parts.iter().map(|(scope, part)| (scope, &part.totals)).collect::<Vec<_>>())
        .await?;
    items::add_tallies(tx, &new_tallies).await?;
    items::save_tallies(tx, &changed_tallies).await?;
    items::save_rounds(tx, &rounds).await?;
    items::save(tx, &latest.into_values().collect::<Vec<_>>()).await?;
    outbox::announce_items(tx, &news).await?;

    for Part { cursor, .. } in parts.values_mut() {
        cursor.announced = cursor.announced.max(cursor.position);
    }
    progress::save(tx, &parts.values().map(|part| &part.cursor).collect::<Vec<_>>()).await
}
