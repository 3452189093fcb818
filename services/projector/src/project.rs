//! Projects the next entries of some scopes, in a fixed number of statements.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Instant,
};

use thrice_events::{EventId, Position, RevisionRef, Scope, ShortId, Subject};
use thrice_rules::{
    Findings, RULES_VERSION,
    review::{self, Cause, Item, Review, Tally},
    totals::{Totals, handoff_of},
};
use thrice_store::{
    Error, Result, Tx, items,
    ledger::{self, Judged},
    outbox,
    per_scope::{by_scope, of},
    progress::{self, Progress},
    totals,
};
use thrice_telemetry::{Stage, metrics};

/// One scope's part of a batch.
struct Part {
    cursor: Progress,
    entries: Vec<(Judged, Findings)>,
    wants: review::Wants,
    handoffs: HashSet<EventId>,
    trials: HashSet<(RevisionRef, ShortId)>,
    review: Review,
    /// As they were before the batch.
    stored_tallies: HashMap<Subject, Tally>,
    totals: Totals,
}

type Parts = BTreeMap<Scope, Part>;

/// `cursors` must be claimed in `transaction`, which this commits. Returns how many entries were projected.
pub(crate) async fn project(
    mut transaction: Tx,
    cursors: Vec<Progress>,
    batch_entries: i64,
) -> Result<u64> {
    let (tx, began) = (&mut transaction, Instant::now());
    let mut parts = read_entries(tx, cursors, batch_entries).await?;
    let size = parts.values().map(|part| part.entries.len()).sum();
    if size == 0 {
        return Ok(0);
    }
    let mut stage = Stage::internal("project", size);
    look_up(tx, &mut parts).await?;
    for (scope, part) in &mut parts {
        for (entry, findings) in &mut part.entries {
            entry.trace = entry.trace.as_ref().map(|trace| stage.follow(trace));
            part.totals.add(entry.position, &entry.id, entry.received, findings);
            part.review.apply(Cause { scope, position: entry.position, id: &entry.id }, findings);
        }
    }
    save(tx, &mut parts).await?;
    transaction.commit().await?;
    metrics::batch("project", size, began);
    stage.done();
    Ok(size as u64)
}

async fn read_entries(
    tx: &mut Tx,
    mut cursors: Vec<Progress>,
    batch_entries: i64,
) -> Result<Parts> {
    cursors.retain(|cursor| cursor.position < cursor.head);
    // What a quiet scope leaves of its share goes to the busier ones.
    cursors.sort_by_key(|cursor| cursor.head.0 - cursor.position.0);
    let (mut ranges, mut room) = (Vec::new(), batch_entries);
    for (index, Progress { scope, position, head, .. }) in cursors.iter().enumerate() {
        let share = (room / (cursors.len() - index) as i64).clamp(1, head.0 - position.0);
        ranges.push((scope, *position, Position(position.0 + share)));
        room -= share;
    }
    let entries = ledger::ranges(tx, &ranges).await?;
    if let Some(cursor) = cursors.first().filter(|_| entries.is_empty()) {
        return Err(missing(cursor));
    }

    let mut parts: Parts =
        cursors.into_iter().map(|cursor| (cursor.scope.clone(), Part::new(cursor))).collect();
    for mut entry in entries {
        let part = of(&mut parts, &entry.scope);
        if entry.position != part.cursor.position.next() {
            return Err(missing(&part.cursor));
        }
        if entry.rules_version > RULES_VERSION {
            return Err(Error::Fatal(format!(
                "scope {} has entries under newer rules; upgrade Thrice",
                entry.scope
            )));
        }
        let findings = entry.take_findings()?;
        part.cursor.position = entry.position;
        part.wants.add(&entry.id, &findings);
        part.handoffs.extend(handoff_of(&entry.id, &findings).cloned());
        if let Findings::Outcome(outcome) = &findings {
            part.trials
                .extend(outcome.trials.iter().map(|trial| (trial.lesson.clone(), trial.task)));
        }
        part.entries.push((entry, findings));
    }
    Ok(parts)
}

fn missing(cursor: &Progress) -> Error {
    Error::damaged(format!("entry {} of scope {} is missing", cursor.position.next(), cursor.scope))
}

async fn look_up(tx: &mut Tx, parts: &mut Parts) -> Result<()> {
    let mut subjects = items::subjects_of(tx, &by_scope(parts, |part| &part.wants.items)).await?;
    let revising: Vec<&Scope> =
        parts.iter().filter(|(_, part)| part.wants.overlaps).map(|(scope, _)| scope).collect();
    subjects.extend(items::pending_overlaps(tx, &revising).await?);
    for (scope, subject) in subjects {
        of(parts, &scope).wants.subjects.insert(subject);
    }
    for (scope, subject, tally) in
        items::tallies(tx, &by_scope(parts, |part| &part.wants.subjects)).await?
    {
        let part = of(parts, &scope);
        part.stored_tallies.insert(subject.clone(), tally.clone());
        part.review.tallies.insert(subject, tally);
    }
    for (scope, conversation, round) in
        items::rounds(tx, &by_scope(parts, |part| &part.wants.conversations)).await?
    {
        of(parts, &scope).review.conversations.insert(conversation, round);
    }
    for (scope, handoff, unlinked) in
        totals::unlinked(tx, &by_scope(parts, |part| &part.handoffs)).await?
    {
        let totals = &mut of(parts, &scope).totals;
        totals.were_unlinked.push(handoff.clone());
        totals.unlinked.insert(handoff, unlinked);
    }
    for (scope, trial) in totals::counted(tx, &by_scope(parts, |part| &part.trials)).await? {
        of(parts, &scope).totals.counted.insert(trial);
    }
    Ok(())
}

async fn save(tx: &mut Tx, parts: &mut Parts) -> Result<()> {
    let (mut new_tallies, mut changed_tallies) = (Vec::new(), Vec::new());
    let (mut rounds, mut news) = (Vec::new(), Vec::new());
    let mut latest: BTreeMap<_, &Item> = BTreeMap::new();
    for (scope, Part { review, stored_tallies, cursor, entries, .. }) in parts.iter() {
        latest.extend(review.changes.iter().map(|item| ((scope, item.id), item)));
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
        for change in review.changes.iter().filter(|change| change.version > cursor.announced) {
            let (cause, _) =
                &entries[entries.partition_point(|(entry, _)| entry.position < change.version)];
            news.push((change, cause.trace.clone(), cause.received));
        }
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

impl Part {
    fn new(cursor: Progress) -> Self {
        Self {
            cursor,
            entries: Vec::new(),
            wants: review::Wants::default(),
            handoffs: HashSet::new(),
            trials: HashSet::new(),
            review: Review::default(),
            stored_tallies: HashMap::new(),
            totals: Totals::default(),
        }
    }
}
