//! Reads the partitions that the group gives this recorder, and commits each batch with its cursors.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use thrice_kafka::{Member, Reader};
use thrice_store::cursors::{self, Cursor};
use thrice_telemetry::Stage;
use thrice_trouble::{Error, Result, Service};
use tokio::task::JoinSet;

use super::{Recorder, lag, losses, read::Decoded};
use crate::{Tally, commit::commit, memory::Memory};

const JOB: &str = "recorder";
/// How long to wait for a record before looking at anything else.
pub(super) const IDLE: Duration = Duration::from_millis(500);

/// How often the topic's id is checked, and the group is told of the progress.
pub(super) const LOOK_UP_EVERY: Duration = Duration::from_secs(2);

pub(super) type Cursors = BTreeMap<i32, Cursor>;

/// What a batch requires of the stored cursors.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fence {
    /// They are where the batch began. Otherwise someone else has the partition.
    Exact,
    /// They are there or further, and are never moved back.
    Reached,
}

impl Recorder {
    /// Returns when the service stops, or with what a person must put right.
    pub async fn run(&self, service: &Service) -> Result<()> {
        let member = Member::join(&self.kafka, &self.kafka.outcomes_topic())?;
        // It ends when the set is dropped.
        let mut beside = JoinSet::new();
        beside.spawn(lag::watch(self.store.clone(), self.kafka.clone(), member.partitions.clone()));
        let follow = || async {
            while !service.is_stopping() {
                self.follow_assignment(&member, service).await?;
            }
            Ok(())
        };
        service.persist(JOB, follow).await.map(drop)
    }

    /// All that this knows is read from the database at its start, so any trouble just ends it.
    async fn follow_assignment(&self, member: &Member, service: &Service) -> Result<()> {
        let mut assignment = member.partitions.clone();
        let partitions = assignment.borrow_and_update().clone();
        let reader = Reader::open(&self.kafka, &self.kafka.outcomes_topic())?;
        let mut cursors = losses::intact_cursors(self, &reader, Some(&partitions)).await?;
        reader.start(&next_offsets(&cursors))?;
        tracing::info!(?partitions, "reading");
        let mut batches = self.read_ahead(reader, cursors.clone());
        let (memory, mut shown) = (Memory::default(), Instant::now());
        loop {
            let batch = tokio::select! {
                biased;
                () = service.stopped() => return Ok(()),
                _ = assignment.changed() => return Ok(()),
                batch = batches.recv() => batch.ok_or_else(|| Error::Transient("the reader has stopped".to_owned()))??,
            };
            if shown.elapsed() >= LOOK_UP_EVERY {
                member.check()?;
                member.show_progress(&next_offsets(&cursors));
                shown = Instant::now();
            }
            self.take(batch, &mut cursors, Fence::Exact, &memory).await?;
            service.working(JOB);
        }
    }

    /// Moves `cursors` only once the batch is committed.
    pub(super) async fn take(
        &self,
        Decoded { messages, moved }: Decoded,
        cursors: &mut Cursors,
        fence: Fence,
        memory: &Memory,
    ) -> Result<Tally> {
        let (topic, mut tally) = (self.kafka.outcomes_topic(), Tally::default());
        if moved.is_empty() {
            return Ok(tally);
        }
        let stage = Stage::processing(&topic, messages.len());
        let mut tx = self.store.write().await?;
        let began: Vec<&Cursor> = moved.keys().map(|partition| &cursors[partition]).collect();
        let mut ahead = Vec::new();
        for found in cursors::lock(&mut tx, &topic, &began).await? {
            let (began, new) = (&cursors[&found.partition], &moved[&found.partition]);
            if (fence == Fence::Exact && found != *began) || found.next < began.next {
                return Err(Error::Transient(format!(
                    "another writer has moved the cursor of {topic}/{}",
                    found.partition
                )));
            }
            ahead.extend((new.next > found.next).then_some(new));
        }
        cursors::save(&mut tx, &topic, &ahead).await?;
        commit(tx, &messages, memory, stage).await?.iter().for_each(|receipt| tally.add(receipt));
        tracing::debug!(tally.recorded, tally.duplicate, tally.rejected, "committed");
        cursors.extend(moved);
        Ok(tally)
    }
}

pub(super) fn next_offsets(cursors: &Cursors) -> BTreeMap<i32, i64> {
    cursors.values().map(|cursor| (cursor.partition, cursor.next)).collect()
}
