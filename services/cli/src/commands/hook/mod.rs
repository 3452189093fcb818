//! `thrice hook`

mod answer;
mod install;
mod send;
mod spool;

use std::{io::Read, time::Duration};

use anyhow::{Context as _, Result, anyhow, ensure};
use clap::{Args, CommandFactory, Subcommand};
use serde_json::json;
use thrice_desk::brief::{Policy, percentage};
use thrice_events::json;
use thrice_importers::hook::{Moment, Payload};
use thrice_rules::pattern;

use self::{answer::Hearing, spool::Spool};
use crate::{
    arguments::Cli,
    context::Context,
    terminal::{self, complain},
};

const PAYLOAD_BYTES_MAX: u64 = 64 << 20;
/// For a database or a gateway that does not answer.
const PATIENCE: Duration = Duration::from_secs(2);
/// Claude Code gives the end of a session 1.5 s.
const PATIENCE_AT_THE_END: Duration = Duration::from_secs(1);

#[derive(Subcommand)]
pub enum Command {
    /// Answer the hook payload on standard input
    ClaudeCode(Manner),
    /// Add the hook to Claude Code's settings, with this command's --db or --server, and --scope
    Install(install::Install),
}

#[derive(Args)]
pub struct Manner {
    /// Deny the calls that the guard would advise against
    #[arg(long, env = "THRICE_ENFORCE", value_parser = clap::builder::BoolishValueParser::new())]
    enforce: bool,
    /// Withhold each lesson from this share of turns, to measure whether it helps
    #[arg(long, env = "THRICE_HOLDOUT", value_name = "PERCENT", value_parser = percentage)]
    holdout: Option<u32>,
}

impl Manner {
    fn policy(&self) -> Policy {
        Policy { holdout: self.holdout, ..Policy::default() }
    }
}

pub async fn run(command: Command, context: &Context) -> Result<()> {
    let manner = match command {
        Command::Install(arguments) => return install::run(arguments, context).await,
        Command::ClaudeCode(manner) => manner,
    };
    if let Err(error) = hear(manner, context).await {
        give_way(&format!("{error:#}"));
    }
    Ok(())
}

async fn hear(manner: Manner, context: &Context) -> Result<()> {
    let payload = read_payload()?;
    if payload.moment == Moment::Other {
        return Ok(());
    }
    if matches!(payload.moment, Moment::PostToolUseFailure | Moment::Stop) {
        // Compiling the rules' expressions takes longer than all else, so it goes on beside the rest.
        pattern::WARM_UPS.into_iter().for_each(|warm_up| _ = std::thread::spawn(warm_up));
    }
    let spool = Spool::open(&context.settings)?;
    let hearing = Hearing::note(&payload, &spool)?;
    let mut has_answered = false;
    let consult = async {
        let scope = send::scope(context).await?;
        let answer = hearing.answer(&manner, &scope, context).await;
        if let Ok(Some(answer)) = &answer {
            terminal::json(answer)?;
            has_answered = true;
        }
        send::flush(&spool, &scope, context).await.and(answer.map(drop))
    };
    let patience =
        if payload.moment == Moment::SessionEnd { PATIENCE_AT_THE_END } else { PATIENCE };
    let consulted = tokio::time::timeout(patience, consult).await;
    let is_stuck = consulted.is_err();
    if let Err(error) =
        consulted.unwrap_or_else(|_| Err(anyhow!("there was no answer within {patience:?}")))
    {
        let message = format!("{error:#}. The turn is kept, and will be sent later");
        // The user is told once a turn, and not at every call.
        if payload.moment == Moment::UserPromptSubmit && !has_answered {
            give_way(&message);
        } else {
            complain("warning", &message);
        }
    }
    if is_stuck {
        // Closing the database would wait for it too.
        std::process::exit(0);
    }
    Ok(())
}

fn read_payload() -> Result<Payload> {
    let mut bytes = Vec::new();
    std::io::stdin().take(PAYLOAD_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= PAYLOAD_BYTES_MAX,
        "the payload is over {} MiB, so this call is not recorded",
        PAYLOAD_BYTES_MAX >> 20
    );
    json::parse(&bytes).context("standard input is no payload of a Claude Code hook")
}

/// Tells the user of trouble, in a way that lets the agent go on.
pub fn give_way(message: &str) {
    complain("warning", message);
    terminal::json(&json!({ "systemMessage": format!("Thrice: {message}") })).ok();
}

/// Whether a command line that cannot be parsed is a hook's, whose exit status 2 would block the agent.
pub fn is_meant() -> bool {
    let (cli, words) = (Cli::command(), std::env::args_os().skip(1).collect::<Vec<_>>());
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let command = words.iter().find(|word| cli.find_subcommand(word).is_some());
    (command.is_some_and(|command| command == "hook") && !has("install"))
        || (has("hook") && has("claude-code"))
}
