//! Takes an import's batches to the ledger, the topic or a gateway.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use indicatif::ProgressBar;
use serde::Serialize;
use thrice_desk::Desk;
use thrice_events::{Reason, Rejection, Scope};
use thrice_importers::Format;
use thrice_recorder::{Batch, Content, Receipt, Tally, Writer, log::Publisher};
use thrice_store::{
    Open, items,
    rejects::{self, Origin},
};
use tokio::sync::mpsc;

use super::{
    dry_run,
    earlier::{Squared, square},
    read::Parcel,
};
use crate::{context::Context, remote::Remote, terminal::complain};

const REJECTS_SHOWN: u64 = 10;
const QUIET: Duration = Duration::from_secs(1);

#[derive(Serialize)]
#[serde(untagged)]
pub enum Sent {
    Recorded {
        #[serde(flatten)]
        tally: Tally,
        /// Items pending in the scopes that were written to. A gateway does not tell an agent.
        #[serde(skip_serializing_if = "Option::is_none")]
        pending: Option<i64>,
        scopes: BTreeSet<Scope>,
        /// Of the duplicates: runs that were recorded with other details.
        altered: u64,
    },
    /// What would be recorded. Rules that depend on history may still reject some of it.
    DryRun {
        dry_run: bool,
        #[serde(flatten)]
        tally: Tally,
        first: Vec<dry_run::Preview>,
    },
    Published {
        published: u64,
        rejected: u64,
    },
}

pub enum Destination<'a> {
    Ledger(&'a Desk),
    Topic(Publisher),
    Gateway(&'a Remote),
    /// With the database to compare with, if there is one.
    Nowhere(Option<&'a Desk>),
}

impl<'a> Destination<'a> {
    pub async fn open(context: &'a Context, is_dry_run: bool) -> Result<Self> {
        if is_dry_run {
            let has_database = context.has_data() && context.remote()?.is_none();
            return Ok(Self::Nowhere(if has_database {
                Some(context.desk().await?)
            } else {
                None
            }));
        }
        Ok(match (context.remote()?, context.publisher()?) {
            (Some(remote), _) => Self::Gateway(remote),
            (_, Some(publisher)) => publisher.connect().map(|()| Self::Topic(publisher))?,
            _ => Self::Ledger(context.open(Open::OrCreate).await?),
        })
    }

    pub async fn send_all(
        &self,
        batches: mpsc::Receiver<Parcel>,
        bar: &ProgressBar,
    ) -> Result<Sent> {
        match self {
            Self::Ledger(desk) => record_all(desk, batches, bar).await,
            Self::Topic(publisher) => publish_all(publisher, batches, bar).await,
            Self::Nowhere(desk) => dry_run::survey(*desk, batches, bar).await,
            Self::Gateway(remote) => post_all(remote, batches, bar).await,
        }
    }
}

async fn record_all(
    desk: &Desk,
    mut batches: mpsc::Receiver<Parcel>,
    bar: &ProgressBar,
) -> Result<Sent> {
    let (store, writer) = (desk.store(), Writer::new(desk.store().clone()));
    store.expect_bulk().await?;
    let (mut tally, mut altered) = (Tally::default(), 0);
    let (mut scopes, mut flawed) = (BTreeSet::new(), BTreeSet::new());
    while let Some(parcel) = next_parcel(desk, &mut batches).await? {
        let Squared { messages, known, altered: differing } = square(store, parcel).await?;
        (tally.duplicate, altered) = (tally.duplicate + known, altered + differing);
        for (message, receipt) in messages.iter().zip(writer.record(&messages).await?) {
            tally.add(&receipt);
            scopes.insert(message.content.scope().clone());
            if let Receipt::Rejected(rejection) = receipt {
                flawed.insert(message.origin.source.clone());
                bar.suspend(|| tell_reject(&message.origin, &rejection, tally.rejected));
            }
        }
    }
    // Only now, since large batches are much cheaper to project.
    bar.set_message("Projecting");
    desk.project().await?;

    let mut tx = store.write().await?;
    let pending = items::pending_in(&mut tx, &scopes).await?;
    // Last of all: until here, an import that is killed resumes to the same ledger.
    rejects::release_import_holds(&mut tx, &flawed).await?;
    tx.commit().await?;
    Ok(Sent::Recorded { tally, pending: Some(pending), scopes, altered })
}

/// A pipe may stay open for hours, so what it has brought is projected while it is quiet.
async fn next_parcel(desk: &Desk, batches: &mut mpsc::Receiver<Parcel>) -> Result<Option<Parcel>> {
    if let Ok(parcel) = tokio::time::timeout(QUIET, batches.recv()).await {
        return Ok(parcel);
    }
    desk.project().await?;
    Ok(batches.recv().await)
}

async fn publish_all(
    publisher: &Publisher,
    mut batches: mpsc::Receiver<Parcel>,
    bar: &ProgressBar,
) -> Result<Sent> {
    let (mut published, mut rejected) = (0, 0);
    while let Some(Parcel { batch: Batch { messages, .. }, .. }) = batches.recv().await {
        for (message, sent) in messages.iter().zip(publisher.publish(&messages).await?) {
            published += u64::from(sent.is_ok());
            if let Err(rejection) = sent {
                rejected += 1;
                bar.suspend(|| tell_reject(&message.origin, &rejection, rejected));
            }
        }
    }
    Ok(Sent::Published { published, rejected })
}

/// What is no event is reported here and not sent, so the gateway stores no reject for it.
async fn post_all(
    remote: &Remote,
    mut batches: mpsc::Receiver<Parcel>,
    bar: &ProgressBar,
) -> Result<Sent> {
    let (mut tally, mut published, mut scopes) = (Tally::default(), 0, BTreeSet::new());
    while let Some(Parcel { batch: Batch { messages, .. }, provenances }) = batches.recv().await {
        let events: Vec<&str> = messages
            .iter()
            .filter(|message| message.content.outline().is_some())
            .map(|message| message.content.body())
            .collect();
        let answers = remote.post_events(&events).await?;
        for answer in &answers {
            tally += Tally { recorded: answer.recorded, duplicate: answer.duplicate, rejected: 0 };
            published += answer.published;
        }
        let mut results = answers.into_iter().flat_map(|answer| answer.results);
        for (message, provenance) in messages.iter().zip(provenances) {
            let rejection = match &message.content {
                Content::Refused(refused) => Some(refused.rejection.clone()),
                Content::Valid(_) => results
                    .next()
                    .and_then(|result| Some(Rejection::new(result.reason?, result.message?))),
            };
            scopes.insert(message.content.scope().clone());
            match rejection {
                // The hook, or an import while the turn went on, has recorded the same turn.
                Some(Rejection { reason: Reason::Conflict, .. })
                    if provenance.format == Format::ClaudeCode =>
                {
                    tally.duplicate += 1
                }
                Some(rejection) => {
                    tally.rejected += 1;
                    bar.suspend(|| tell_reject(&message.origin, &rejection, tally.rejected));
                }
                None => {}
            }
        }
    }
    Ok(if published > 0 {
        Sent::Published { published, rejected: tally.rejected }
    } else {
        Sent::Recorded { tally, pending: None, scopes, altered: 0 }
    })
}

/// `rejected` is how many there are with this one.
pub fn tell_reject(origin: &Origin, Rejection { reason, message }: &Rejection, rejected: u64) {
    if rejected <= REJECTS_SHOWN {
        complain("rejected", &format!("{origin}: {message} [{reason}]"));
    }
}
