//! The projector as a long-running process.

use std::time::{Duration, Instant};

use thrice_events::Time;
use thrice_kafka::Kafka;
use thrice_store::{
    Store, frozen,
    outbox::{self, Channel},
    progress,
};
use thrice_telemetry::metrics;
use thrice_trouble::{Result, Service};
use tokio::{sync::watch, task::JoinSet};

use crate::{Encoding, Projector, audit, relay::Relay};

const JOB: &str = "projector";
/// After a small batch the projector rests this many times as long as it worked. The next batch is
/// then larger, and so cheaper for each entry.
const REST_RATIO: u32 = 3;
const SMALL_BATCH: u64 = 10_000;
const REST_MIN: Duration = Duration::from_millis(25);
const REST_MAX: Duration = Duration::from_millis(500);
/// With a topic to feed, a batch under this size is too cheap to keep its readers waiting long.
const PROMPT_ENTRIES: u64 = 1_000;
const PROMPT_REST_MAX: Duration = Duration::from_millis(60);
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Each job is a task of its own, so that a topic that is away holds up only its own messages.
pub async fn run(store: Store, topics: Option<(Kafka, Encoding)>, service: Service) -> Result<()> {
    let news = watch::Sender::new(());
    // The guard ends when it is dropped.
    let (mut jobs, mut guard) = (JoinSet::new(), JoinSet::new());
    guard.spawn(frozen::watch(store.clone()));
    jobs.spawn(watch_lag(store.clone(), topics.is_some(), service.clone()));
    if let Some((kafka, encoding)) = topics {
        for channel in [Channel::Item, Channel::Reject] {
            jobs.spawn(
                Relay { store: store.clone(), channel, encoding, news: news.subscribe() }
                    .run(kafka.clone(), service.clone()),
            );
        }
        jobs.spawn(audit::run(store.clone(), kafka, service.clone()));
    }
    jobs.spawn(
        async move { service.persist(JOB, || project(&store, &news, &service)).await.map(drop) },
    );
    jobs.join_all().await.into_iter().collect()
}

async fn project(store: &Store, news: &watch::Sender<()>, service: &Service) -> Result<()> {
    let mut projector = Projector::new(store.clone());
    while !service.is_stopping() {
        let (began, mut projected) = (Instant::now(), 0);
        while let Some(entries) = projector.step().await? {
            projected += entries;
            service.working(JOB);
            news.send_replace(());
            if entries == 0 || projector.has_gone_round() || service.is_stopping() {
                break;
            }
        }
        service.working(JOB);
        if projected < SMALL_BATCH {
            let is_prompt = projected < PROMPT_ENTRIES && news.receiver_count() > 0;
            let longest = if is_prompt { PROMPT_REST_MAX } else { REST_MAX };
            service.pause((REST_RATIO * began.elapsed()).clamp(REST_MIN, longest)).await;
        }
    }
    Ok(())
}

/// Without Kafka nothing sends the outbox, so it has no age.
async fn watch_lag(store: Store, has_topics: bool, service: Service) -> Result<()> {
    let look = async || -> Result<()> {
        let mut tx = store.read().await?;
        metrics::PROJECTOR_LAG.set(progress::lag(&mut tx).await?);
        let oldest = if has_topics { outbox::oldest_unsent(&mut tx).await? } else { None };
        metrics::OUTBOX_AGE.set(
            oldest.map_or(0, |oldest| (Time::now().unix_ms() - oldest.unix_ms()).max(0) / 1_000),
        );
        Ok(())
    };
    while !service.is_stopping() {
        // The projector itself reports a database that is away.
        look().await.ok();
        service.pause(LOOK_EVERY).await;
    }
    Ok(())
}
