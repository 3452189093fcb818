//! `thrice hook`

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;
use thrice_app::Location;
use thrice_hook::{Finish, Hook, Host, Options, Output, install};

use crate::{
    context::Context,
    settings::{one_of, percentage},
    terminal::{self, eprint_labelled, one_line, outln},
};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Answer Claude Code's hook payload on standard input
    ClaudeCode(HookArgs),
    /// Answer Codex's hook payload on standard input
    Codex(HookArgs),
    /// Answer Gemini CLI's hook payload on standard input
    GeminiCli(HookArgs),
    /// Answer Cursor's hook payload on standard input (untried with Cursor itself)
    Cursor(HookArgs),
    /// Add the hook to your agents' settings, with this command's --db or --server, and --scope
    Install(Install),
    /// Remove the hook from your agents' settings
    Uninstall(Places),
}

#[derive(Args)]
pub(crate) struct Install {
    #[command(flatten)]
    places: Places,
    #[command(flatten)]
    arguments: HookArgs,
}

#[derive(Args)]
pub(crate) struct Places {
    /// The agent's program; may be repeated [default: all that are found]
    #[arg(long = "host", id = "hook_host", value_name = "NAME", value_parser = one_of::<Host>())]
    hosts: Vec<Host>,
    /// One host's settings file, in place of the project's; ~/.claude/settings.json is for all of your projects
    #[arg(long = "settings", id = "settings_file", value_name = "PATH")]
    path: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct HookArgs {
    /// Deny the calls that the guard would advise against
    #[arg(long, env = "THRICE_ENFORCE", value_parser = clap::builder::BoolishValueParser::new())]
    enforce: bool,
    /// Withhold each lesson from this share of conversations, to measure whether it helps
    #[arg(long, env = "THRICE_HOLDOUT", value_name = "PERCENT", value_parser = percentage)]
    holdout: Option<u32>,
}

impl From<HookArgs> for Options {
    fn from(HookArgs { enforce, holdout }: HookArgs) -> Self {
        Self { enforce, holdout }
    }
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<()> {
    let (host, arguments) = match command {
        Command::Install(arguments) => return add_to_settings(arguments, context).await,
        Command::Uninstall(places) => return remove_from_settings(places, context),
        Command::ClaudeCode(arguments) => (Host::ClaudeCode, arguments),
        Command::Codex(arguments) => (Host::Codex, arguments),
        Command::GeminiCli(arguments) => (Host::GeminiCli, arguments),
        Command::Cursor(arguments) => (Host::Cursor, arguments),
    };
    let hook = Hook {
        client: &context.client,
        options: arguments.into(),
        command_line: &|command, scope| context.command_line(command, Some(scope)),
        emit: &print,
    };
    match hook.handle(host, std::io::stdin()).await {
        Ok(Finish::Done) => {}
        Ok(Finish::TimedOut) => std::process::exit(0),
        Err(error) => warn_user(&format!("{error:#}")),
    }
    Ok(())
}

fn print(output: Output) {
    match output {
        // A host that has stopped listening needs no answer.
        Output::Answer(answer) => drop(terminal::json(&answer)),
        Output::UserWarning(message) => warn_user(&message),
        Output::Warning(message) => eprint_labelled("warning", &message),
        Output::Rejected(message) => eprint_labelled("rejected", &message),
    }
}

async fn add_to_settings(Install { places, arguments }: Install, context: &Context) -> Result<()> {
    let places = install::places(places.hosts, places.path, install::is_present)?;
    let installed = install::install(places, arguments.into(), &context.client).await?;
    for note in installed.iter().flat_map(|one| &one.notes) {
        eprint_labelled("note", note);
    }
    match (&context.settings.server, &context.settings.db) {
        (Some(_), _) => eprint_labelled(
            "note",
            "no token is written to settings; start the agent with THRICE_TOKEN set",
        ),
        (_, Location::Url(_)) => eprint_labelled(
            "note",
            "no database URL is written to settings; start the agent with THRICE_DB set",
        ),
        (_, Location::File(path)) => {
            let scope = context.client.agent_scope().await?;
            // Nothing else would show a typo: the hook would just begin a new scope.
            if !context.client.has_scope(&scope).await? {
                let (path, fix) = (path.display(), "install again with their --db and --scope");
                let note = format!(
                    "scope {scope} is new to {path}, so it has no lessons yet; if you have some elsewhere, {fix}"
                );
                eprint_labelled("note", &note);
            }
        }
    }
    let first = &installed[0];
    let all = json!({ "settings": first.settings, "command": first.command, "hosts": installed });
    context.print(&all, |_| {
        for one in &installed {
            outln!(
                "New sessions of {} that read {} will run:\n\n  {}\n",
                one.name,
                one_line(&one.settings.display().to_string()),
                one_line(&one.command)
            );
        }
        Ok(())
    })
}

fn remove_from_settings(Places { hosts, path }: Places, context: &Context) -> Result<()> {
    let removed = install::uninstall(install::places(hosts, path, |_| true)?)?;
    context.print(&json!({ "removed": removed }), |_| {
        for path in &removed {
            outln!("Removed the hook from {}.", one_line(&path.display().to_string()));
        }
        if removed.is_empty() {
            outln!("The hook was not installed here. For another file, give --settings.");
        }
        Ok(())
    })
}

/// Tells the user of an error, in a way that lets the agent go on.
pub(crate) fn warn_user(message: &str) {
    eprint_labelled("warning", message);
    terminal::json(&json!({ "systemMessage": format!("Thrice: {message}") })).ok();
}

/// Whether a command line that cannot be parsed is a hook's, whose exit status 2 would block the agent.
pub(crate) fn is_meant(cli: &clap::Command) -> bool {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let changes_settings = has("install") || has("uninstall");
    let command = words.iter().find(|word| cli.find_subcommand(word).is_some());
    (command.is_some_and(|command| command == "hook") && !changes_settings)
        || (has("hook") && has("claude-code") && !has("--host"))
}
