//! The `thrice` binary: arguments, wiring and terminal output.

mod arguments;
mod commands;
mod context;
mod remote;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use tracing::Level;

use crate::{
    arguments::{Cli, LogFormat},
    commands::hook,
    context::Context,
};

/// Events are made on one thread and dropped on another, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How a command that ran to its end went.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Done,
    /// Something was rejected or found broken, and has been reported.
    Flawed,
}

/// A fault in the command line that only shows once it runs.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

#[tokio::main]
async fn main() -> ExitCode {
    let matches = match Cli::command().try_get_matches() {
        Ok(matches) => matches,
        Err(error) if error.use_stderr() && hook::is_meant() => {
            hook::give_way(error.to_string().trim_start_matches("error: ").trim_end());
            return ExitCode::SUCCESS;
        }
        Err(error) => error.exit(),
    };
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let context = Context::new(cli.settings, &matches, cli.command.is_brief());
    let ending = commands::run(cli.command, &context).await;
    context.close().await;
    match ending {
        Ok(Ending::Done) => ExitCode::SUCCESS,
        Ok(Ending::Flawed) => ExitCode::FAILURE,
        Err(error) if terminal::reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            if context.settings.log_format == LogFormat::Json && tracing::enabled!(Level::ERROR) {
                tracing::error!("{error:#}");
            } else {
                terminal::complain("error", &format!("{error:#}"));
            }
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}
