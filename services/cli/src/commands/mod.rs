//! One module a command: its arguments, the request it makes, and its answer in words.

mod brief;
mod case;
mod demo;
mod doctor;
mod erase;
mod explain;
pub mod grant;
pub mod hook;
pub mod import;
pub mod inbox;
pub mod ledger;
pub mod lessons;
pub mod operate;
pub mod patterns;
pub mod rejects;
pub mod services;
mod stats;
mod tail;
pub mod tokens;

use anyhow::Result;

use crate::{Ending, Usage, arguments::Command, context::Context};

pub async fn run(command: Command, context: &Context) -> Result<Ending> {
    if context.settings.csv && !command.has_csv() && !matches!(command, Command::Hook(_)) {
        return Err(Usage("--csv goes with stats, patterns, inbox list, lessons list and rejects; use --json here".to_owned()).into());
    }
    match command {
        Command::Import(arguments) => return import::run(arguments, context).await,
        Command::Ledger(command) => return ledger::run(command, context).await,
        Command::Rejects(arguments) => return rejects::run(arguments, context).await,
        Command::Doctor => return doctor::run(context).await,
        Command::Backup { path } => operate::back_up(&path, context).await,
        Command::Completions { shell } => operate::completions(shell),
        Command::Demo => demo::run(context).await,
        Command::Brief(request) => brief::run(request, context).await,
        Command::Hook(command) => hook::run(command, context).await,
        Command::Grant(arguments) => grant::run(arguments, context).await,
        Command::Stats(query) => stats::run(query, context).await,
        Command::Patterns(arguments) => patterns::run(arguments, context).await,
        Command::Inbox(command) => inbox::run(command, context).await,
        Command::Lessons(command) => lessons::run(command, context).await,
        Command::Recorder { schemas, probes } => services::recorder(schemas, probes, context).await,
        Command::Projector { outlets, probes } => {
            services::projector(outlets, probes, context).await
        }
        Command::Serve { door, outlets, schemas, user } => {
            services::serve(door, schemas, outlets, user, context).await
        }
        Command::Gateway(door) => services::gateway(door, context).await,
        Command::Tokens(command) => tokens::run(command, context).await,
        Command::Migrate { analyst_role } => operate::migrate(analyst_role, context).await,
        Command::Topics(command) => operate::topics(command, context).await,
        Command::Replay(arguments) => operate::replay(arguments, context).await,
        Command::Losses(command) => operate::losses(command, context).await,
    }
    .map(|()| Ending::Done)
}

impl Command {
    /// It lives for milliseconds, and never begins a transaction inside another.
    pub fn is_brief(&self) -> bool {
        self.has_csv() || matches!(self, Self::Hook(_))
    }

    fn has_csv(&self) -> bool {
        matches!(
            self,
            Self::Stats(_)
                | Self::Patterns(patterns::Patterns { command: None, .. })
                | Self::Inbox(inbox::Command::List { .. })
                | Self::Lessons(lessons::Command::List { .. })
                | Self::Rejects(rejects::Rejects { command: None, .. })
        )
    }
}
