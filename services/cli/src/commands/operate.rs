//! `thrice migrate`, `backup`, `completions`, `topics`, `replay` and `losses`.

use std::{io::Write, path::Path};

use anyhow::{Context as _, Result, ensure};
use clap::{Args, CommandFactory, Subcommand};
use serde_json::json;
use thrice_desk::words::{count, number};
use thrice_kafka::topics::{self, Plan};
use thrice_recorder::log::{Decoder, Recorder, Start, losses};
use thrice_store::{Open, cursors, views};

use super::services::Schemas;
use crate::{
    Usage,
    arguments::{Cli, Reviewer},
    context::Context,
    terminal::{complain, progress, safe, say, table},
};

#[derive(Subcommand)]
pub enum Topics {
    /// Create the three topics. One that exists is left as it is
    Create {
        /// Of the outcomes topic: the most recorders that can share the work
        #[arg(long, default_value_t = 12, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
        partitions: i32,
        /// [default: 3, or as many as there are brokers]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..=100))]
        replication: Option<i32>,
        /// How long outcomes and rejects stay; 0 keeps them for ever
        #[arg(long, default_value_t = 30, value_name = "DAYS")]
        retention_days: u32,
    },
}

#[derive(Args)]
pub struct Replay {
    /// earliest, an offset, a day or an RFC 3339 time
    #[arg(long, value_name = "START")]
    from: Start,
    /// Only this partition
    #[arg(long, value_name = "N")]
    partition: Option<i32>,
    #[command(flatten)]
    schemas: Schemas,
}

#[derive(Subcommand)]
pub enum Losses {
    /// List the losses that were accepted and, with --kafka, warn of those that are not
    List,
    /// Put every present loss on the record, so that recorders can go on after it
    Accept {
        /// Why the events are given up
        #[arg(long, value_name = "TEXT")]
        reason: String,
        #[command(flatten)]
        by: Reviewer,
    },
}

pub async fn migrate(analyst_role: Option<String>, context: &Context) -> Result<()> {
    let store = context.open(Open::Migrate).await?.store();
    if let Some(role) = &analyst_role {
        let mut tx = store.write().await?;
        views::grant(&mut tx, role).await?;
        tx.commit().await?;
    }
    let db = context.settings.db.to_string();
    context.print(&json!({ "db": db, "current": true, "analyst_role": analyst_role }), |_| {
        say!("{} has the tables of this release.", safe(&db));
        if let Some(role) = &analyst_role {
            say!("The role {} can read its views.", safe(role));
        }
        Ok(())
    })
}

pub async fn back_up(path: &Path, context: &Context) -> Result<()> {
    let (store, whole) = (context.desk().await?.store(), std::path::absolute(path)?);
    ensure!(!whole.exists(), "{} exists; name a new file", path.display());
    // It gets its name only once it is whole.
    let partial = tempfile::NamedTempFile::new_in(whole.parent().unwrap_or(&whole));
    let partial = partial.with_context(|| format!("cannot write {}", path.display()))?;
    store.back_up(partial.path()).await?;
    partial.as_file().sync_all()?;
    partial.persist_noclobber(&whole)?;
    context.print(&json!({ "backup": path }), |_| {
        say!("{} is a whole database, which only you may read.", safe(&path.display().to_string()));
        Ok(())
    })
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "thrice", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

pub async fn topics(
    Topics::Create { partitions, replication, retention_days }: Topics,
    context: &Context,
) -> Result<()> {
    let plan = Plan {
        partitions,
        replication,
        retention_days: Some(retention_days).filter(|days| *days > 0),
    };
    let topics = topics::create(&context.needs_kafka()?, &plan).await?;
    topics
        .iter()
        .flat_map(|topic| &topic.warnings)
        .for_each(|warning| complain("warning", warning));
    context.print(&topics, |topics| {
        let rows = topics.iter().map(|topic| {
            vec![
                topic.name.clone(),
                topic.partitions.to_string(),
                if topic.created { "created" } else { "was there" }.to_owned(),
            ]
        });
        table(&["Topic", ">Partitions", "State"], rows)?;
        context.hint("recorder")?;
        say!("Run `thrice projector` beside it.");
        Ok(())
    })
}

async fn recorder(decoder: Decoder, open: Open, context: &Context) -> Result<Recorder> {
    Ok(Recorder {
        kafka: context.needs_kafka()?,
        store: context.open(open).await?.store().clone(),
        decoder,
    })
}

pub async fn replay(Replay { from, partition, schemas }: Replay, context: &Context) -> Result<()> {
    let decoder = schemas.decoder(context)?;
    if decoder.keys.is_empty() {
        complain(
            "warning",
            "THRICE_REVIEW_KEYS is not set, so any lesson, decision or mute that is not yet recorded is rejected",
        );
    }
    let recorder = recorder(decoder, Open::OrCreate, context).await?;
    let bar = progress(0, "Replaying", "human_pos");
    let on_progress = |left: u64| {
        bar.set_length(bar.length().unwrap_or(0).max(left));
        bar.set_position(bar.length().unwrap_or(0) - left);
    };
    let tally = recorder.replay(from, partition, on_progress).await?;
    context.desk().await?.project().await?;
    drop(bar);
    context.print(&tally, |tally| {
        let [recorded, duplicate, rejected] =
            [tally.recorded, tally.duplicate, tally.rejected].map(|amount| number(amount as i64));
        say!("Replayed: {recorded} recorded, {duplicate} already there, {rejected} rejected.");
        Ok(())
    })
}

pub async fn losses(command: Losses, context: &Context) -> Result<()> {
    if matches!(command, Losses::List) && context.kafka()?.is_some() {
        let present =
            losses::present(&recorder(Decoder::default(), Open::Existing, context).await?).await?;
        present.iter().for_each(|loss| complain("not accepted", loss));
    }
    let losses = match &command {
        Losses::List => cursors::losses(&mut context.desk().await?.store().read().await?).await?,
        Losses::Accept { reason, .. } if reason.trim().is_empty() => {
            return Err(
                Usage("--reason is empty; say why the events are given up".to_owned()).into()
            );
        }
        Losses::Accept { reason, by } => {
            losses::accept(
                &recorder(Decoder::default(), Open::OrCreate, context).await?,
                &by.name(),
                reason,
            )
            .await?
        }
    };
    context.print(&losses, |losses| {
        let ranges = count(losses.len() as i64, "lost range");
        match command {
            Losses::List => say!("On the record: {ranges}."),
            Losses::Accept { .. } => say!("Accepted {ranges}."),
        }
        let row = |loss: &cursors::Loss| {
            vec![
                format!("{}/{}", loss.topic, loss.partition),
                loss.accepted.day(),
                loss.description.clone(),
                format!("{}: {}", loss.accepted_by, loss.reason),
            ]
        };
        if losses.is_empty() {
            Ok(())
        } else {
            table(&["Partition", "Day", "What*", "Accepted by*"], losses.iter().map(row))
        }
    })
}
