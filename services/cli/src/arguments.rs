//! The command line's top level. Each command's own arguments are beside its code.

use std::path::PathBuf;

use clap::{
    Args, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use thrice_desk::{brief::GetBrief, stats::GetStats};
use thrice_events::{Scope, signature::ReviewKeys};
use thrice_store::Location;
use url::Url;

use crate::commands::{
    grant, hook, import, inbox, ledger, lessons, operate, patterns, rejects, services, tokens,
};

/// For an enum of another crate, which does not know clap.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: strum::VariantNames
        + std::str::FromStr<Err = strum::ParseError>
        + Clone
        + Send
        + Sync
        + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

fn site_url(text: &str) -> Result<Url, &'static str> {
    Some(http_url(text)?)
        .filter(|url| url.path() == "/")
        .ok_or("the pages cannot lie under a path; give them a host or a port of their own")
}

pub fn http_url(text: &str) -> Result<Url, &'static str> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("write a URL that begins with http:// or https://")
}

/// Records what AI agents get wrong, sends the third recurrence to review, and shows whether the
/// lesson worked.
#[derive(Parser)]
#[command(
    name = "thrice",
    version,
    max_term_width = 100,
    after_help = "Examples:
  thrice demo                              the whole story, on example runs
  thrice import runs/ --scope web          record a folder of runs
  thrice inbox list                        what recurred three times
  thrice inbox approve 3fa2 --advice \"…\"   turn an item into a lesson"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Settings", next_display_order = 100)]
pub struct Settings {
    /// A SQLite file, or a postgres:// URL
    #[arg(
        long,
        global = true,
        env = "THRICE_DB",
        hide_env_values = true,
        default_value = "thrice.db",
        value_name = "PATH|URL"
    )]
    pub db: Location,
    /// The project or team. Needed where there are several; an import without it goes to `default`
    #[arg(long, global = true, env = "THRICE_SCOPE")]
    pub scope: Option<Scope>,
    /// Print one JSON value and nothing else
    #[arg(long, global = true, env = "THRICE_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    pub json: bool,
    /// Print a list or the statistics as CSV
    #[arg(long, global = true, conflicts_with = "json")]
    pub csv: bool,
    /// Talk to this gateway instead of a database
    #[arg(long, global = true, env = "THRICE_SERVER", value_name = "URL", value_parser = http_url)]
    pub server: Option<Url>,
    /// The token for --server
    #[arg(long, global = true, env = "THRICE_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Where people reach the pages, for links and to keep the cookie to HTTPS
    #[arg(long, global = true, env = "THRICE_PUBLIC_URL", value_name = "URL", value_parser = site_url, hide_short_help = true)]
    pub public_url: Option<Url>,
    /// How the services write their logs
    #[arg(
        long,
        global = true,
        env = "THRICE_LOG_FORMAT",
        value_enum,
        default_value_t,
        hide_short_help = true
    )]
    pub log_format: LogFormat,
    /// Kafka's bootstrap servers. Events then go through the topic
    #[arg(
        long,
        global = true,
        env = "THRICE_KAFKA",
        value_name = "HOST:PORT,...",
        help_heading = "Kafka"
    )]
    pub kafka: Option<String>,
    /// What the topics' names and the group's begin with
    #[arg(
        long,
        global = true,
        env = "THRICE_TOPIC_PREFIX",
        default_value = "thrice",
        value_name = "TEXT",
        help_heading = "Kafka",
        hide_short_help = true
    )]
    pub topic_prefix: String,
    /// A librdkafka setting; may be repeated. In the variable, one a line
    #[arg(
        long,
        global = true,
        env = "THRICE_KAFKA_OPTION",
        hide_env_values = true,
        value_name = "NAME=VALUE",
        help_heading = "Kafka",
        hide_short_help = true
    )]
    pub kafka_option: Vec<String>,
    /// A file of librdkafka settings, one NAME=VALUE a line
    #[arg(
        long,
        global = true,
        env = "THRICE_KAFKA_CONFIG",
        value_name = "PATH",
        help_heading = "Kafka",
        hide_short_help = true
    )]
    pub kafka_config: Option<PathBuf>,
    /// Keys for reviewers' events, comma-separated. The first signs and all verify
    #[arg(
        long,
        global = true,
        env = "THRICE_REVIEW_KEYS",
        hide_env_values = true,
        value_name = "KEYS",
        help_heading = "Kafka",
        hide_short_help = true
    )]
    pub review_keys: Option<ReviewKeys>,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Args, Clone, Copy)]
pub struct Limit {
    /// At most this many rows [default: 30 in a table, otherwise all]
    #[arg(long, value_name = "N", help_heading = "Options", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
}

#[derive(Args)]
pub struct Reviewer {
    /// The name to record [default: the user's login]
    #[arg(long, env = "THRICE_REVIEWER", value_name = "NAME")]
    reviewer: Option<String>,
}

impl Reviewer {
    pub fn name(&self) -> String {
        self.reviewer
            .clone()
            .or_else(|| std::env::var("USER").ok().filter(|user| !user.is_empty()))
            .unwrap_or_else(|| "local".to_owned())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Tell the whole story on bundled example runs, in a new database
    Demo,
    /// Record runs from files, folders or standard input
    #[command(after_help = "Examples:
  thrice import outcomes.jsonl
  thrice import ~/.claude/projects --dry-run
  thrice import trajectories/ --results grades.csv --scope web
  my-agent --report | thrice import -")]
    Import(import::Import),
    /// Give an agent the lessons that bear on its plan, or that fit an error
    #[command(after_help = "Examples:
  thrice brief --plan \"Load the settings from YAML\"
  thrice brief --plan \"$PROMPT\" --task SHOP-41 --json
  thrice brief --error \"$(pytest 2>&1)\" --command pytest")]
    Brief(GetBrief),
    /// Brief, guard and record Claude Code as it works
    #[command(
        subcommand,
        after_help = "Examples:
  thrice hook install --scope web
  thrice hook install --server https://thrice.example.com --scope web --enforce"
    )]
    Hook(hook::Command),
    /// Let a task go on with a call that the guard has stopped
    Grant(grant::Grant),
    /// Show the scope at a glance
    #[command(after_help = "Examples:
  thrice stats
  thrice stats --since 7d --agent builder")]
    Stats(GetStats),
    /// List failure patterns by impact
    #[command(after_help = "Examples:
  thrice patterns --search pytest
  thrice patterns --by model --limit 5
  pytest 2>&1 | thrice patterns explain")]
    Patterns(patterns::Patterns),
    /// Review what recurred three times
    #[command(
        subcommand,
        after_help = "Examples:
  thrice inbox list
  thrice inbox show 3fa2
  thrice inbox approve 3fa2 --advice \"Install the test extras first.\"
  thrice inbox reject 9c1d --reason \"Ordinary red, then green.\""
    )]
    Inbox(inbox::Command),
    /// List, show, publish and retire lessons
    #[command(
        subcommand,
        after_help = "Examples:
  thrice lessons list
  thrice lessons show install-yaml
  thrice lessons publish --file lesson.json"
    )]
    Lessons(lessons::Command),
    /// Export, verify, erase or project again what is recorded
    #[command(
        subcommand,
        after_help = "Examples:
  thrice ledger export > ledger.jsonl
  thrice ledger verify
  thrice ledger erase --before 90d --reason \"Retention\""
    )]
    Ledger(ledger::Command),
    /// List what was refused, oldest first
    Rejects(rejects::Rejects),
    /// Run everything in one process: the API, the review pages and the projector
    #[command(after_help = "Examples:
  thrice serve
  thrice serve --db thrice-demo.db --listen 127.0.0.1:8080
  thrice serve --slack-webhook URL")]
    Serve {
        #[command(flatten)]
        door: services::Door,
        #[command(flatten)]
        outlets: services::Outlets,
        #[command(flatten)]
        schemas: services::Schemas,
        #[command(flatten)]
        user: Reviewer,
    },
    /// Give and take away access to the API and the pages
    #[command(
        subcommand,
        after_help = "Examples:
  thrice tokens create --role agent --name ci --scopes web,api
  thrice tokens revoke ci"
    )]
    Tokens(tokens::Command),
    /// Serve the API and the review pages alone. Any number can run
    Gateway(services::Door),
    /// Record the outcomes topic into the ledger. Any number can run
    #[command(after_help = "Example:
  THRICE_REVIEW_KEYS=... thrice recorder --kafka broker:9092 --db postgres://thrice@db/thrice")]
    Recorder {
        #[command(flatten)]
        schemas: services::Schemas,
        #[command(flatten)]
        probes: services::Probes,
    },
    /// Keep statistics and the inbox current, and publish items and rejects. Any number can run
    Projector {
        #[command(flatten)]
        outlets: services::Outlets,
        #[command(flatten)]
        probes: services::Probes,
    },
    /// Create the database's tables, or upgrade them to this release
    Migrate {
        /// Let this PostgreSQL role read the analysts' views, and create it if it is missing
        #[arg(long, value_name = "ROLE")]
        analyst_role: Option<String>,
    },
    /// Set up Kafka
    #[command(subcommand)]
    Topics(operate::Topics),
    /// Read the outcomes topic again. What is recorded or rejected stays so
    #[command(after_help = "Examples:
  thrice replay --from earliest
  thrice replay --from 2026-03-01T12:00:00Z
  thrice replay --from 1200 --partition 3")]
    Replay(operate::Replay),
    /// Deal with events that Kafka dropped before they were recorded
    #[command(subcommand)]
    Losses(operate::Losses),
    /// Check the database, the topics and the figures, and say what to do about each fault
    Doctor,
    /// Copy a SQLite database to a new file, also while it is in use
    Backup { path: PathBuf },
    /// Print the script that completes thrice's commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_arguments_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
