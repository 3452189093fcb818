//! Runs the real binary in a folder of its own.

use std::{
    collections::BTreeMap,
    fs::File,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};
use tempfile::TempDir;

use crate::{block_on, wait_for};

#[derive(Clone)]
pub struct Thrice {
    folder: Arc<TempDir>,
    variables: BTreeMap<String, String>,
    /// In place of the one that was built.
    binary: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub output: String,
    pub errors: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.output).unwrap_or_else(|_| panic!("no JSON in {self:?}"))
    }

    #[track_caller]
    pub fn assert_refused(&self, status: i32, message: &str) {
        assert!(
            self.status == status && self.errors.contains(message),
            "wanted {status} and {message:?}, got {self:?}"
        );
    }
}

impl Default for Thrice {
    fn default() -> Self {
        Self { folder: Arc::new(TempDir::new().unwrap()), variables: BTreeMap::new(), binary: None }
    }
}

impl Thrice {
    /// Runs another release.
    pub fn of_binary(binary: PathBuf) -> Self {
        Self { binary: Some(binary), ..Self::default() }
    }

    /// With `THRICE_NAME` set. An empty value unsets it.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut other = self.clone();
        other.variables.insert(format!("THRICE_{name}"), value.to_owned());
        other.variables.retain(|_, value| !value.is_empty());
        other
    }

    pub fn setting(&self, name: &str) -> Option<&str> {
        self.variables.get(&format!("THRICE_{name}")).map(String::as_str)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn new_name(&self, extension: &str) -> String {
        static FILES: AtomicU32 = AtomicU32::new(0);
        format!("{}.{extension}", FILES.fetch_add(1, Ordering::Relaxed))
    }

    /// Returns the new file's name. A string stands for a raw line.
    pub fn write(&self, events: &[Value]) -> String {
        let name = self.new_name("jsonl");
        let lines: String = events
            .iter()
            .map(|event| {
                event.as_str().map_or_else(|| format!("{event}\n"), |raw| format!("{raw}\n"))
            })
            .collect();
        std::fs::write(self.path(&name), lines).unwrap();
        name
    }

    /// Any program, in this folder and with these settings alone.
    pub fn program(&self, path: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(path);
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name.starts_with("THRICE_") || name.starts_with("OTEL_"))
        {
            command.env_remove(name);
        }
        command.current_dir(self.folder.path()).envs(&self.variables).stdin(Stdio::null());
        command
    }

    pub fn command(&self, words: &[&str]) -> Command {
        // Tests lie one folder below it, and the benchmark beside it.
        let own = std::env::current_exe().unwrap();
        let binary =
            own.ancestors().take(3).map(|folder| folder.join("thrice")).find(|path| path.is_file());
        let binary = binary.expect("thrice is not built; run `cargo xtask test`");
        let mut command = self.program(self.binary.as_ref().unwrap_or(&binary));
        command.args(words);
        command
    }

    pub fn run(&self, words: &[&str]) -> Ran {
        self.feed(words, "")
    }

    /// With `input` on standard input.
    pub fn feed(&self, words: &[&str], input: &str) -> Ran {
        let path = self.path(&self.new_name("input"));
        std::fs::write(&path, input).unwrap();
        let done = self.command(words).stdin(File::open(&path).unwrap()).output().unwrap();
        std::fs::remove_file(path).unwrap();
        let [output, errors] =
            [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { status: done.status.code().unwrap_or(-1), output, errors }
    }

    #[track_caller]
    pub fn text(&self, words: &[&str]) -> String {
        let ran = self.run(words);
        assert_eq!(ran.status, 0, "{words:?}: {ran:?}");
        ran.output
    }

    #[track_caller]
    pub fn ask(&self, words: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[words, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn list(&self, words: &[&str]) -> Vec<Value> {
        serde_json::from_value(self.ask(words)).unwrap()
    }

    /// Some may be rejected.
    #[track_caller]
    pub fn import(&self, events: &[Value]) -> Value {
        self.run(&["import", &self.write(events), "--json"]).json()
    }

    pub fn entries(&self) -> Vec<Value> {
        self.text(&["ledger", "export"])
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The id of the item at the top of the inbox.
    #[track_caller]
    pub fn top_item(&self) -> String {
        self.list(&["inbox", "list"])[0]["id"].as_str().unwrap().to_owned()
    }

    /// Every scope's verified head, statistics, patterns and items.
    #[track_caller]
    pub fn state(&self) -> Value {
        let heads = self.ask(&["ledger", "verify"])["heads"].take();
        let of_scope = |scope: &String| {
            let thrice = self.with("SCOPE", scope);
            let mut stats = thrice.ask(&["stats"]);
            // A bad message is rejected once at each place that it is sent to.
            stats["rejects"].take();
            json!([
                stats,
                thrice.ask(&["patterns", "--by", "agent"]),
                thrice.ask(&["inbox", "list", "--state", "all"])
            ])
        };
        json!({"scopes": heads.as_object().unwrap().keys().map(of_scope).collect::<Vec<_>>(), "heads": heads})
    }

    pub fn spawn(&self, words: &[&str]) -> Running {
        self.start(self.command(words))
    }

    pub fn start(&self, mut command: Command) -> Running {
        let log = self.path(&self.new_name("log"));
        let file = File::create(&log).unwrap();
        Running {
            child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(),
            log,
        }
    }

    /// Runs statements on the database itself. Each value comes back as JSON.
    pub fn try_sql(&self, sql: &str) -> sqlx::Result<Vec<Vec<Value>>> {
        macro_rules! fetch {
            ($connection:ty, $url:expr) => {
                block_on(async {
                    let mut connection = <$connection>::connect($url).await?;
                    let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await;
                    connection.close().await?;
                    let values =
                        |row: &<<$connection as Connection>::Database as sqlx::Database>::Row| {
                            let value = |column: usize| {
                                (row.try_get::<Option<i64>, _>(column).map(|value| json!(value)))
                                    .or_else(|_| {
                                        row.try_get::<f64, _>(column).map(|value| json!(value))
                                    })
                                    .or_else(|_| {
                                        row.try_get::<String, _>(column).map(|value| json!(value))
                                    })
                                    .or_else(|_| {
                                        row.try_get::<Vec<u8>, _>(column).map(|value| json!(value))
                                    })
                                    .or_else(|_| {
                                        row.try_get_unchecked::<Option<String>, _>(column)
                                            .map(|value| json!(value))
                                    })
                                    .unwrap()
                            };
                            (0..row.len()).map(value).collect()
                        };
                    Ok(rows?.iter().map(values).collect())
                })
            };
        }
        match self.setting("DB").unwrap_or("thrice.db") {
            url if url.starts_with("postgres") => fetch!(PgConnection, url),
            file => fetch!(
                SqliteConnection,
                &format!("sqlite://{}?mode=rwc", self.path(file).display())
            ),
        }
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<Vec<Value>> {
        self.try_sql(sql).unwrap()
    }

    #[track_caller]
    pub fn number(&self, sql: &str) -> i64 {
        self.sql(sql)[0][0].as_i64().unwrap()
    }
}

/// A process in the background. It is killed when this is dropped.
pub struct Running {
    child: Child,
    log: PathBuf,
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Lets it end in good order.
    pub fn stop(&mut self) {
        self.signal(Signal::SIGTERM);
        self.wait();
    }

    /// What it has printed so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Where it listens, once it does.
    #[track_caller]
    pub fn url(&self) -> String {
        wait_for("a listener", || {
            Some(self.log().split_once("listening on ")?.1.split_once(['\n', '"'])?.0.to_owned())
        })
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Names the signal, if one has ended it.
    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.child.try_wait().unwrap() {
            panic!("it has ended with {status}:\n{}", self.log());
        }
    }

    /// Its exit status, or -1 if a signal ended it.
    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        wait_for("a process to end", || self.child.try_wait().unwrap()).code().unwrap_or(-1)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "--- the end of {}\n{}",
                self.log.display(),
                &log[log.ceil_char_boundary(log.len().saturating_sub(2_000))..]
            );
        }
    }
}
