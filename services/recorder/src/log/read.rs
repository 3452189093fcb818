//! Turns what a reader gives into batches of messages, ahead of the commit.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use thrice_kafka::{Place, Reader, Record};
use thrice_store::rejects::Origin;
use thrice_trouble::{Error, Result};
use tokio::{runtime::Handle, sync::mpsc};

use super::{
    Decoder, Recorder,
    consume::{Cursors, IDLE, LOOK_UP_EVERY},
    origin,
};
use crate::Message;

/// With more than one, a slow commit or a slow fetch leaves no core idle.
const BATCHES_AHEAD: usize = 2;
/// After a small batch, the next is given a moment to fill: a commit costs as much as many events.
const SMALL_BATCH: usize = 200;
const LINGER: Duration = Duration::from_millis(20);

impl Recorder {
    /// Decodes the next batch on a thread of its own while this one is committed. It ends with the receiver.
    pub(super) fn read_ahead(
        &self,
        reader: Reader,
        mut cursors: Cursors,
    ) -> mpsc::Receiver<Result<Decoded>> {
        let (batches, receiver) = mpsc::channel(BATCHES_AHEAD);
        let (decoder, topic) = (self.decoder.clone(), self.kafka.outcomes_topic());
        let mut looked_up = Instant::now();
        let read = async move {
            while let Ok(room) = batches.reserve().await {
                let next = async {
                    let records = reader.next_batch(IDLE).await?;
                    if looked_up.elapsed() >= LOOK_UP_EVERY {
                        check_log(&reader, &cursors)?;
                        looked_up = Instant::now();
                    }
                    Decoded::of(records, &reader, &decoder, &topic, &mut cursors).await
                };
                let batch = tokio::select! {
                    biased;
                    () = batches.closed() => return,
                    batch = next => batch,
                };
                let is_small = batch
                    .as_ref()
                    .is_ok_and(|batch| (1..SMALL_BATCH).contains(&batch.messages.len()));
                room.send(batch);
                if is_small {
                    std::thread::sleep(LINGER);
                }
            }
        };
        tokio::task::spawn_blocking(|| Handle::current().block_on(read));
        receiver
    }
}

/// Messages, and the cursors that they move.
pub(super) struct Decoded {
    pub messages: Vec<Message>,
    pub moved: Cursors,
}

impl Decoded {
    /// `records` are all that `reader` has given since `cursors`, which are moved past them.
    pub(super) async fn of(
        records: Vec<Record>,
        reader: &Reader,
        decoder: &Decoder,
        topic: &str,
        cursors: &mut Cursors,
    ) -> Result<Self> {
        let mut moved = cursors.clone();
        let sources: BTreeMap<i32, Origin> = cursors
            .keys()
            .map(|&partition| (partition, origin(topic, Place { partition, offset: 0 })))
            .collect();
        let mut messages: Vec<Message> = Vec::with_capacity(records.len());
        for record in records {
            let place = Place { partition: record.partition, offset: record.offset };
            let cursor =
                moved.get_mut(&place.partition).filter(|cursor| cursor.next <= place.offset);
            let cursor = cursor.ok_or_else(|| {
                Error::Transient(format!("{} came out of turn", origin(topic, place)))
            })?;
            let message =
                decoder.message(record, sources[&place.partition].at(place.offset)).await?;
            (cursor.next, cursor.last_offset, cursor.last_digest) =
                (place.offset + 1, Some(place.offset), Some(message.digest));
            messages.push(message);
        }
        // A cursor left before a transaction's marker would take the marker's expiry for a loss.
        for (partition, position) in reader.positions()? {
            moved.entry(partition).and_modify(|cursor| cursor.next = cursor.next.max(position));
        }
        moved.retain(|partition, cursor| cursors[partition] != *cursor);
        cursors.extend(moved.clone());
        Ok(Self { messages, moved })
    }
}

/// librdkafka reads on at the same offsets when a topic is recreated under it.
fn check_log(reader: &Reader, cursors: &Cursors) -> Result<()> {
    let log_id = reader.log_id()?;
    if cursors.values().any(|cursor| cursor.log_id != log_id) {
        return Err(Error::Transient(
            "the outcomes topic is not the one that was being read".to_owned(),
        ));
    }
    Ok(())
}
