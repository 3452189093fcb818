//! Writes one batch in one transaction.

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use thrice_events::Time;
use thrice_rules::VerdictKind;
use thrice_store::{Error, Result, Store, Tx, ledger, lessons, outbox, rejects, retry};
use thrice_telemetry::{Stage, metrics};

use crate::{
    Message, Receipt, Tally,
    admit::{Admission, Writes},
    look_up::{self, Ids},
    memory::Memory,
};

/// Records one batch after another, and spares each some look-ups of those before.
pub struct Writer {
    store: Store,
    memory: Memory,
}

impl Writer {
    pub fn new(store: Store) -> Self {
        Self { store, memory: Memory::default() }
    }

    /// Returns once the batch is durable, with one receipt for each message, in order.
    pub async fn record(&self, messages: &[Message]) -> Result<Vec<Receipt>> {
        retry(|| async {
            let stage = Stage::internal("record", messages.len());
            commit(self.store.write().await?, messages, Ids::LookedUp, &self.memory, stage).await
        })
        .await
    }
}

/// [`Writer::record`], for a single batch.
pub async fn record(store: &Store, messages: &[Message]) -> Result<Vec<Receipt>> {
    Writer::new(store.clone()).record(messages).await
}

/// Together with whatever `transaction` holds already.
pub(crate) async fn commit(
    mut transaction: Tx,
    messages: &[Message],
    ids: Ids,
    memory: &Memory,
    mut stage: Stage,
) -> Result<Vec<Receipt>> {
    let (tx, began) = (&mut transaction, Instant::now());
    let books = look_up::open_books(tx, messages, ids, memory).await?;
    // After the heads are locked, so that it sees what a writer before this one rejected.
    let earlier = look_up::earlier_rejects(tx, messages).await?;
    let mut admission = Admission {
        books,
        earlier,
        fresh: HashMap::new(),
        received: Time::now(),
        writes: Writes::default(),
        stage: &mut stage,
    };
    let receipts: Vec<Receipt> = messages.iter().map(|message| admission.admit(message)).collect();

    let Admission { books, writes, .. } = admission;
    if ids == Ids::AssumedNew && writes.entries.len() < messages.len() {
        return Err(Error::Transient("not every message is a new event".to_owned()));
    }
    let moved: HashSet<_> = writes.entries.iter().map(|new| &new.entry.scope).collect();
    let heads: Vec<_> =
        books.values().map(|book| &book.head).filter(|head| moved.contains(&head.scope)).collect();
    ledger::append(tx, &writes.entries, &heads).await?;
    lessons::publish(tx, &writes.publications).await?;
    lessons::mark_decided(tx, &writes.decided).await?;

    let new: Vec<_> =
        writes.rejects.iter().filter(|(_, is_new)| *is_new).map(|(reject, _)| reject).collect();
    outbox::announce_rejects(tx, &new).await?;
    rejects::store(tx, &writes.rejects.iter().map(|(reject, _)| reject).collect::<Vec<_>>())
        .await?;
    rejects::settle(tx, &writes.settled).await?;
    transaction.commit().await?;
    books.into_values().for_each(|book| memory.keep(book.head, book.facts.terms));
    count(&receipts, &writes.verdicts);
    metrics::batch("record", messages.len(), began);
    stage.done();
    Ok(receipts)
}

/// Makes the recorder's series appear before its first batch.
pub fn start_counting() {
    count(&[], &[]);
}

fn count(receipts: &[Receipt], verdicts: &[VerdictKind]) {
    let mut tally = Tally::default();
    receipts.iter().for_each(|receipt| tally.add(receipt));
    for (result, events) in
        [("recorded", tally.recorded), ("duplicate", tally.duplicate), ("rejected", tally.rejected)]
    {
        metrics::EVENTS.add(result, events);
    }
    for kind in [VerdictKind::Selected, VerdictKind::Recurred, VerdictKind::Avoided] {
        metrics::VERDICTS.add(
            &kind.to_string(),
            verdicts.iter().filter(|verdict| **verdict == kind).count() as u64,
        );
    }
}
