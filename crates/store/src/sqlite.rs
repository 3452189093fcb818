//! Opening a SQLite file, and what its errors mean.

use std::{path::Path, sync::LazyLock, sync::Once, time::Duration};

use libsqlite3_sys::{SQLITE_CONFIG_MEMSTATUS, sqlite3_config};
use sqlx::{
    Connection, SqliteConnection, SqlitePool,
    migrate::Migrator,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous},
};

use crate::{
    Error, Open, Result,
    error::Classify,
    retry,
    schema::{self, Schema},
};

/// A deferred transaction that reads and then writes fails if another commit came between.
pub(crate) const BEGIN_WRITE: &str = "BEGIN IMMEDIATE";
/// 256 MiB. Among many scopes each batch changes the same index pages, and a checkpoint copies each once.
pub(crate) const LONG_LOG: &str =
    "PRAGMA wal_autocheckpoint = 65536; PRAGMA journal_size_limit = 335544320";
/// How many rows a connection's thread reads before it waits for its caller.
pub(crate) const ROWS_AHEAD: usize = 24;
const USE_WAL: &str = "PRAGMA journal_mode = WAL";
const APPLICATION_ID: i64 = 0x5448_5243;
const LOCK_WAIT: Duration = Duration::from_secs(30);

static MIGRATOR: LazyLock<Migrator> = LazyLock::new(schema::for_sqlite);

#[derive(Clone)]
pub(crate) struct Pools {
    /// One connection: a commit by another would empty its cache, and waiting for it needs no polling.
    pub writer: SqlitePool,
    pub readers: SqlitePool,
}

/// Stops SQLite from counting its memory under one lock, which a connection's thread and its caller
/// fight over. A program that also opens connections of its own must call this before the first.
#[expect(unsafe_code)]
pub fn configure_sqlite() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: the option takes one int. No other thread is in SQLite, because `open` waits here
        // before any connection. Once SQLite has started, it refuses the call and changes nothing.
        unsafe { sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0_i32) };
    });
}

/// With `is_single`, the writer does the reading too.
pub(crate) async fn open(path: &Path, open: Open, is_single: bool) -> Result<Pools> {
    configure_sqlite();
    let place = path.display().to_string();
    let missing = || {
        Error::Fatal(format!(
            "there is no database at {place}; record runs with `thrice import`, try `thrice demo`, or name one with --db"
        ))
    };
    if open == Open::Existing && !path.exists() {
        return Err(missing());
    }
    // An absolute path is never taken for `:memory:` or a URI.
    let path =
        std::path::absolute(path).map_err(|error| Error::Fatal(format!("{place}: {error}")))?;
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(open != Open::Existing)
        .busy_timeout(LOCK_WAIT)
        .statement_cache_capacity(256)
        .row_buffer_size(ROWS_AHEAD)
        // NORMAL could take back a write that was acknowledged.
        .synchronous(SqliteSynchronous::Full)
        // A statement's journal is never read back: an error ends the whole transaction.
        .pragma("temp_store", "MEMORY")
        // In pages. A page that many batches change is then copied into the file once.
        .pragma("wal_autocheckpoint", "16384")
        .pragma("journal_size_limit", "134217728");
    let pool = |connections, cache_kib: i32| {
        let pool = SqlitePoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(2 * LOCK_WAIT)
            .test_before_acquire(false);
        pool.connect_lazy_with(options.clone().pragma("cache_size", (-cache_kib).to_string()))
    };
    let writer = pool(1, 48 << 10);
    let pools =
        Pools { readers: if is_single { writer.clone() } else { pool(7, 6 << 10) }, writer };

    let make_current = async {
        match inspect(&pools.writer, &place).await? {
            Schema::Current => Ok(()),
            Schema::Empty if open == Open::Existing => Err(missing()),
            Schema::Empty | Schema::Older => retry(|| migrate(&pools.writer)).await,
        }
    };
    let Err(error) = make_current.await else { return Ok(pools) };
    pools.close().await;
    Err(match error {
        Error::Fatal(message) if !message.contains(&place) => {
            Error::Fatal(format!("{place}: {message}"))
        }
        other => other,
    })
}

/// Only reads, so that a file that is refused stays as it was.
async fn inspect(pool: &SqlitePool, place: &str) -> Result<Schema> {
    let mut snapshot = pool.begin().await.classified()?;
    let (application, version, tables): (i64, i64, i64) = sqlx::query_as(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
    )
    .fetch_one(&mut *snapshot)
    .await
    .classified()?;
    match application {
        0 if tables == 0 => Ok(Schema::Empty),
        APPLICATION_ID if version > schema::latest(&MIGRATOR) => Err(schema::newer(place)),
        APPLICATION_ID => {
            let applied =
                sqlx::query_as(schema::APPLIED).fetch_all(&mut *snapshot).await.classified()?;
            schema::compare(place, &applied, &MIGRATOR)
        }
        _ => Err(schema::foreign(place)),
    }
}

async fn migrate(pool: &SqlitePool) -> Result<()> {
    sqlx::query(USE_WAL).execute(pool).await.classified()?;
    // The migrator takes no lock of its own, and two processes may open a new file at once.
    let mut transaction = pool.begin_with(BEGIN_WRITE).await.classified()?;
    MIGRATOR.run_direct(None, &mut *transaction, false).await.classified()?;
    transaction.commit().await.classified()
}

impl Pools {
    pub(crate) async fn close(&self) {
        for pool in [&self.readers, &self.writer] {
            // Connections return to the pool in the background, and `close` can miss one that is on its way.
            while pool.size() > 0 {
                pool.close().await;
                tokio::task::yield_now().await;
            }
        }
    }
}

/// Writes the database anew, over itself or `into` a new file, with nothing left of deleted rows.
pub(crate) async fn vacuum(pool: &SqlitePool, into: Option<&Path>) -> Result<()> {
    // Its own connection, whose temporary copy goes to disk.
    let options = (*pool.connect_options()).clone().pragma("temp_store", "FILE");
    let mut connection = SqliteConnection::connect_with(&options).await.classified()?;
    if let Some(path) = into {
        sqlx::query("VACUUM INTO $1")
            .bind(path.to_string_lossy())
            .execute(&mut connection)
            .await
            .classified()?;
        // The copy is not in WAL mode, and only a new database is put in it.
        let mut copy =
            SqliteConnection::connect_with(&options.filename(path)).await.classified()?;
        sqlx::query(USE_WAL).execute(&mut copy).await.classified()?;
        copy.close().await.classified()?;
    } else {
        sqlx::query("VACUUM").execute(&mut connection).await.classified()?;
        if sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)")
            .fetch_one(&mut connection)
            .await
            .classified()?
        {
            return Err(Error::Transient(
                "another process is reading the database; try again once it is done".to_owned(),
            ));
        }
    }
    connection.close().await.classified()
}

pub(crate) fn classify(code: &str, message: &str) -> Error {
    const BUSY: i32 = 5;
    const LOCKED: i32 = 6;
    const READ_ONLY: i32 = 8;
    const IO: i32 = 10;
    const CORRUPT: i32 = 11;
    const FULL: i32 = 13;
    const CANNOT_OPEN: i32 = 14;
    const NOT_A_DATABASE: i32 = 26;
    let fatal = |remedy: &str| Error::Fatal(format!("{message}; {remedy}"));
    // The low byte of an extended code is its primary code.
    match code.parse::<i32>().unwrap_or(0) & 0xff {
        BUSY | LOCKED => Error::Transient(
            "another process holds the database's write lock; try again once it is done".to_owned(),
        ),
        FULL => Error::Transient(
            "the disk is full; make room and go again: nothing that was acknowledged is lost"
                .to_owned(),
        ),
        // A quota, or a disk too full for the log's index, shows as this.
        IO => Error::Transient(format!(
            "{message}; check that the disk is not full, and go again: nothing that was acknowledged is lost"
        )),
        READ_ONLY | CANNOT_OPEN => {
            fatal("check that it is a file, that its folder exists and that both are writable")
        }
        NOT_A_DATABASE => fatal("it was left untouched, so name another with --db"),
        CORRUPT => Error::damaged(message),
        _ => Error::Fatal(format!("the database failed: {message}")),
    }
}
