//! What every command starts from: the settings, the way to the data, and the scope.

use std::{io::Read, sync::OnceLock};

use anyhow::{Context as _, Result, bail};
use clap::{ArgMatches, parser::ValueSource};
use serde::Serialize;
use thrice_desk::{
    Desk, Listing, Order, Page, Paging, Question, ScopeRow,
    guard::{GuardAnswer, Signal},
    orders::Done,
    sheet::Sheet,
};
use thrice_events::{EventId, Scope};
use thrice_kafka::Kafka;
use thrice_recorder::log::Publisher;
use thrice_store::{Location, Open, Store};
use tokio::sync::OnceCell;

use crate::{
    Usage,
    arguments::{Limit, Settings},
    remote::Remote,
    terminal::{self, say, shell_word},
};

const TABLE_ROWS: u32 = 30;
const SCOPES_NAMED_MAX: usize = 10;

pub struct Context {
    pub settings: Settings,
    /// Whether `--db` was typed, and not taken from the environment.
    pub db_typed: bool,
    scope_typed: bool,
    server_typed: bool,
    /// Whether the command makes do with one connection.
    is_brief: bool,
    desk: OnceCell<Desk>,
    remote: OnceLock<Remote>,
}

impl Context {
    pub fn new(mut settings: Settings, matches: &ArgMatches, is_brief: bool) -> Self {
        let typed = |name| matches.value_source(name) == Some(ValueSource::CommandLine);
        // What is typed wins over the environment.
        if typed("db") && !typed("server") {
            settings.server = None;
        }
        Self {
            settings,
            db_typed: typed("db"),
            scope_typed: typed("scope"),
            server_typed: typed("server"),
            is_brief,
            desk: OnceCell::new(),
            remote: OnceLock::new(),
        }
    }

    /// For a database of its own, whatever the settings name.
    pub fn apart(&self, db: Location) -> Self {
        let settings =
            Settings { db, scope: None, kafka: None, server: None, ..self.settings.clone() };
        Self {
            settings,
            db_typed: true,
            scope_typed: false,
            server_typed: false,
            is_brief: false,
            desk: OnceCell::new(),
            remote: OnceLock::new(),
        }
    }

    pub fn kafka(&self) -> Result<Option<Kafka>> {
        let Settings { kafka, topic_prefix, kafka_option, kafka_config, .. } = &self.settings;
        let Some(servers) =
            kafka.clone().filter(|servers| !servers.is_empty() && self.settings.server.is_none())
        else {
            return Ok(None);
        };
        let mut file = String::new();
        if let Some(path) = kafka_config {
            let read = std::fs::File::open(path)
                .and_then(|opened| thrice_importers::text(opened).read_to_string(&mut file));
            read.with_context(|| format!("--kafka-config {}", path.display()))?;
        }
        let lines =
            std::iter::once(&file).chain(kafka_option).flat_map(|text| text.lines()).map(str::trim);
        let settings = lines
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(str::parse)
            .collect::<Result<_, _>>()
            .map_err(Usage)?;
        Ok(Some(Kafka { servers, topic_prefix: topic_prefix.clone(), settings }))
    }

    pub fn needs_kafka(&self) -> Result<Kafka> {
        self.refuse_server()?;
        Ok(self.kafka()?.ok_or_else(|| {
            Usage(
                "this command needs Kafka; give --kafka HOST:PORT, or set THRICE_KAFKA".to_owned(),
            )
        })?)
    }

    /// A recorder with a database of its own would take partitions from the fleet's.
    pub fn needs_named_db(&self) -> Result<()> {
        if self.db_typed || std::env::var_os("THRICE_DB").is_some() {
            return Ok(());
        }
        Err(Usage("a recorder must use the same database as the others in its group; name it with --db or THRICE_DB".to_owned()).into())
    }

    pub fn publisher(&self) -> Result<Option<Publisher>> {
        Ok(self.kafka()?.map(|kafka| {
            Publisher::new(&kafka, self.settings.review_keys.clone().unwrap_or_default())
        }))
    }

    pub fn remote(&self) -> Result<Option<&Remote>> {
        let Some(server) = &self.settings.server else { return Ok(None) };
        if self.remote.get().is_none() {
            let token = self.settings.token.clone().ok_or_else(|| {
                Usage("--server needs a token; give --token, or set THRICE_TOKEN".to_owned())
            })?;
            let remote = Remote::new(server.clone(), token)?;
            self.remote.get_or_init(|| remote);
        }
        Ok(self.remote.get())
    }

    pub fn refuse_server(&self) -> Result<()> {
        match self.settings.server {
            Some(_) => Err(Usage("this command works on the database itself, not through a gateway; give --db instead of --server".to_owned()).into()),
            None => Ok(()),
        }
    }

    /// The first call decides how the database is opened.
    pub async fn open(&self, open: Open) -> Result<&Desk> {
        self.refuse_server()?;
        self.desk
            .get_or_try_init(|| async {
                let store = if self.is_brief {
                    Store::open_briefly(&self.settings.db, open).await
                } else {
                    Store::open(&self.settings.db, open).await
                };
                Ok(Desk::new(store?, self.publisher()?))
            })
            .await
    }

    pub async fn desk(&self) -> Result<&Desk> {
        self.open(Open::Existing).await
    }

    /// False only for a SQLite file that is not there.
    pub fn has_data(&self) -> bool {
        self.settings.server.is_some()
            || !matches!(&self.settings.db, Location::File(path) if !path.exists())
    }

    pub async fn close(&self) {
        if let Some(desk) = self.desk.get() {
            desk.store().close().await;
        }
    }

    async fn scopes(&self) -> Result<Vec<ScopeRow>> {
        match self.remote()? {
            Some(remote) => remote.scopes().await,
            None => Ok(self.desk().await?.scopes().await?),
        }
    }

    /// The scope that was named, or else every one.
    pub async fn scopes_meant(&self) -> Result<Vec<Scope>> {
        Ok(match self.settings.scope {
            Some(_) => vec![self.scope().await?],
            None => self.scopes().await?.into_iter().map(|row| row.scope).collect(),
        })
    }

    /// The scope that was named, or else the only one.
    pub async fn scope(&self) -> Result<Scope> {
        let known = self.scopes().await?;
        let mut used = known.iter().filter(|row| row.entries.0 > 0).map(|row| &row.scope);
        let names =
            used.clone().take(SCOPES_NAMED_MAX).map(Scope::as_str).collect::<Vec<_>>().join(", ");
        match (&self.settings.scope, used.next(), used.next()) {
            (Some(scope), Some(_), _) if known.iter().all(|row| row.scope != *scope) => {
                bail!("there is no scope {scope}; give --scope one of: {names}")
            }
            (Some(scope), ..) | (None, Some(scope), None) => Ok(scope.clone()),
            (None, None, _) => Ok(known.first().map(|row| row.scope.clone()).unwrap_or_default()),
            (None, Some(_), Some(_)) => {
                Err(Usage(format!("there are several scopes; give --scope one of: {names}")).into())
            }
        }
    }

    /// For an agent, whose token cannot list scopes and whose first task comes before its scope exists.
    pub async fn agents_scope(&self) -> Result<Scope> {
        match &self.settings.scope {
            None if self.settings.server.is_none() && self.has_data() => self.scope().await,
            named => Ok(named.clone().unwrap_or_default()),
        }
    }

    pub async fn ask<Q: Question>(&self, scope: &Scope, question: &Q) -> Result<Q::Answer> {
        match self.remote()? {
            Some(remote) => remote.ask(scope, question).await,
            None => Ok(self.desk().await?.ask(scope, question).await?),
        }
    }

    pub async fn page<L: Listing>(
        &self,
        scope: &Scope,
        listing: &L,
        paging: &Paging,
    ) -> Result<Page<L::Row>> {
        match self.remote()? {
            Some(remote) => remote.page(scope, listing, paging).await,
            None => Ok(self.desk().await?.list(scope, listing, paging).await?),
        }
    }

    /// A gateway names the token's owner instead of `reviewer`.
    pub async fn order(&self, scope: &Scope, order: &impl Order, reviewer: &str) -> Result<Done> {
        match self.remote()? {
            Some(remote) => remote.order(scope, order).await,
            None => Ok(order.carry_out(self.desk().await?, scope, reviewer).await?),
        }
    }

    pub async fn guard(
        &self,
        scope: &Scope,
        episode: &EventId,
        signal: impl Signal,
    ) -> Result<GuardAnswer> {
        match self.remote()? {
            Some(remote) => remote.guard(scope, episode, &signal).await,
            None => Ok(self.desk().await?.guard(scope, episode, signal).await?),
        }
    }

    pub fn rows_wanted(&self, limit: Limit) -> u32 {
        limit.limit.unwrap_or(if self.settings.json || self.settings.csv {
            u32::MAX
        } else {
            TABLE_ROWS
        })
    }

    /// `next` is set if there are more rows than were wanted.
    pub async fn list<L: Listing>(
        &self,
        scope: &Scope,
        listing: &L,
        limit: Limit,
    ) -> Result<Page<L::Row>> {
        let wanted = self.rows_wanted(limit);
        let mut all = self.page(scope, listing, &Paging::first(wanted)).await?;
        while all.next.is_some() && all.items.len() < wanted as usize {
            let page = self
                .page(
                    scope,
                    listing,
                    &Paging { cursor: all.next, limit: wanted - all.items.len() as u32 },
                )
                .await?;
            all.items.extend(page.items);
            all.next = page.next;
        }
        Ok(all)
    }

    /// Prints the answer as JSON, or lets `show` put it in words.
    pub fn print<T: Serialize>(
        &self,
        answer: &T,
        show: impl FnOnce(&T) -> Result<()>,
    ) -> Result<()> {
        if self.settings.json { terminal::json(answer) } else { show(answer) }
    }

    pub fn print_list<T: Sheet>(
        &self,
        page: &Page<T>,
        show: impl FnOnce(&[T]) -> Result<()>,
    ) -> Result<()> {
        if self.settings.csv {
            return terminal::csv(&page.items);
        }
        self.print(&page.items, |rows| {
            show(rows)?;
            if page.next.is_some() {
                say!("These are the first {}. Raise --limit for more.", rows.len());
            }
            Ok(())
        })
    }

    /// `command` as it must be typed to reach the same data.
    pub fn command_line(&self, command: &str, scope: Option<&Scope>) -> String {
        let mut line = format!("thrice {command}");
        match &self.settings.db {
            Location::File(path) if self.db_typed => {
                line += &format!(" --db {}", shell_word(&path.display().to_string()))
            }
            // A URL may hold a password.
            Location::Url(_) if self.db_typed => line += " --db URL",
            _ => {}
        }
        if let Some(server) = self.settings.server.as_ref().filter(|_| self.server_typed) {
            line += &format!(" --server {}", shell_word(server.as_str()));
        }
        if let Some(scope) = scope {
            line += &format!(" --scope {}", shell_word(scope.as_str()));
        }
        line
    }

    pub fn hint(&self, command: &str) -> Result<()> {
        self.hint_in(command, self.settings.scope.as_ref().filter(|_| self.scope_typed))
    }

    pub fn hint_in(&self, command: &str, scope: Option<&Scope>) -> Result<()> {
        say!(
            "\n{} {}",
            console::style("Next:").dim(),
            terminal::safe(&self.command_line(command, scope))
        );
        Ok(())
    }
}
