//! One transaction on either database, and the ways to hand it many rows at once.

use futures_util::{
    StreamExt, TryStreamExt,
    future::{BoxFuture, join},
    stream::{self, BoxStream},
};
use sqlx::{AssertSqlSafe, Sqlite, Transaction, query::Query, sqlite::SqliteArguments};

use crate::{
    Result,
    error::Classify,
    postgres, sqlite,
    values::{Columns, FromRow, Row, Value},
};

/// Few sizes, so that SQLite's prepared statements are reused.
const SQLITE_CHUNK_ROWS: [usize; 4] = [256, 32, 4, 1];

/// A page ends once it holds this much, however few its rows are.
const PAGE_BYTES_MAX: usize = 16 << 20;

/// Dropping it without a commit rolls it back.
pub enum Tx {
    Sqlite(Transaction<'static, Sqlite>),
    Postgres(postgres::Transaction),
}

/// Rows that a statement reads as the table `given`.
pub(crate) struct Given {
    columns: &'static str,
    rows: Vec<Vec<Value>>,
}

pub(crate) fn given(columns: &'static str, rows: impl IntoIterator<Item = Vec<Value>>) -> Given {
    Given { columns, rows: rows.into_iter().collect() }
}

/// One parameter: a value or, for PostgreSQL, a whole column.
enum Bound {
    One(Value),
    Ints(Vec<Option<i64>>),
    Texts(Vec<Option<String>>),
    Blobs(Vec<Option<Vec<u8>>>),
}

macro_rules! bind {
    ($query:expr, $value:expr) => {
        match $value {
            Value::Int(value) => $query.bind(value),
            Value::Text(value) => $query.bind(value),
            Value::Bytes(value) => $query.bind(value),
        }
    };
}

impl Tx {
    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(transaction) => transaction.commit().await.classified(),
            Self::Postgres(transaction) => transaction.inner.commit().await.classified(),
        }
    }

    /// `sql` is the project's own text; values only ever travel as the parameters `$1`, `$2`, ...
    pub(crate) async fn rows<T: FromRow>(
        &mut self,
        sql: &str,
        parameters: Vec<Value>,
    ) -> Result<Vec<T>> {
        self.rows_while(sql, parameters, |_| true).await
    }

    /// Stops after the row for which `more` says no.
    pub(crate) async fn rows_while<T: FromRow>(
        &mut self,
        sql: &str,
        parameters: Vec<Value>,
        mut more: impl FnMut(&T) -> bool + Send,
    ) -> Result<Vec<T>> {
        let (mut rows, parameters) = (Vec::new(), parameters.into_iter().map(Bound::One).collect());
        self.fetch(sql.to_owned(), parameters, &mut |row| keep(row, &mut rows, &mut more)).await?;
        Ok(rows)
    }

    /// For an aggregate, which always gives one row.
    pub(crate) async fn one<T: FromRow>(&mut self, sql: &str, parameters: Vec<Value>) -> Result<T> {
        self.rows(sql, parameters)
            .await?
            .pop()
            .ok_or_else(|| crate::Error::damaged("a query gave no row"))
    }

    pub(crate) async fn run(&mut self, sql: &str, parameters: Vec<Value>) -> Result<()> {
        self.rows::<i64>(sql, parameters).await.map(drop)
    }

    /// Runs `sql`, which reads from `given` and takes no other parameters.
    pub(crate) async fn rows_for<T: FromRow>(&mut self, given: Given, sql: &str) -> Result<Vec<T>> {
        self.rows_for_while(given, sql, |_| true).await
    }

    pub(crate) async fn rows_for_while<T: FromRow>(
        &mut self,
        given: Given,
        sql: &str,
        mut more: impl FnMut(&T) -> bool + Send,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.fetch_for(given, sql, &mut |row| keep(row, &mut rows, &mut more)).await?;
        Ok(rows)
    }

    fn fetch_for<'a>(
        &'a mut self,
        Given { columns, rows }: Given,
        sql: &'a str,
        on_row: OnRow<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Some(width) = rows.first().map(Vec::len) else { return Ok(()) };
            if matches!(self, Self::Postgres(_)) {
                let arrays =
                    Vec::from_iter((1..=width).map(|number| format!("${number}"))).join(", ");
                let sql =
                    format!("WITH given ({columns}) AS (SELECT * FROM unnest({arrays})) {sql}");
                return self.fetch(sql, transpose(rows), on_row).await.map(drop);
            }
            let statement = |values| format!("WITH given ({columns}) AS (VALUES {values}) {sql}");
            self.fetch_chunks(Box::new(rows.into_iter()), &statement, on_row).await
        })
    }

    /// For SQLite, which runs one statement on its own thread while the next is made on this one.
    async fn fetch_chunks(
        &mut self,
        mut rows: Rows<'_>,
        statement: &(dyn Fn(String) -> String + Sync),
        on_row: OnRow<'_>,
    ) -> Result<()> {
        let Self::Sqlite(transaction) = self else { unreachable!("PostgreSQL is given arrays") };
        let mut next = next_query(&mut rows, statement);
        while let Some(query) = next {
            let found = read(sqlite_rows(query, transaction), on_row);
            let (is_whole, made) = join(found, async { next_query(&mut rows, statement) }).await;
            next = if is_whole? { made } else { None };
        }
        Ok(())
    }

    pub(crate) async fn run_for(&mut self, given: Given, sql: &str) -> Result<()> {
        self.rows_for::<i64>(given, sql).await.map(drop)
    }

    /// Inserts rows that must all be new, by the fastest way that each database has. Each row is
    /// made only as it is sent, so that a batch is never in memory twice.
    pub(crate) fn append<'a>(
        &'a mut self,
        table: &'a str,
        columns: &'a str,
        rows: impl IntoIterator<Item = Vec<Value>, IntoIter: ExactSizeIterator + Send + 'a>,
    ) -> BoxFuture<'a, Result<()>> {
        self.append_boxed(table, columns, Box::new(rows.into_iter()))
    }

    fn append_boxed<'a>(
        &'a mut self,
        table: &'a str,
        columns: &'a str,
        rows: Rows<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            match self {
                _ if rows.len() == 0 => {}
                Self::Postgres(transaction) => {
                    postgres::copy(&mut transaction.inner, table, columns, rows).await?
                }
                Self::Sqlite(_) => {
                    // An error ends the transaction anyway, so the statement needs no journal to undo itself.
                    let statement =
                        |values| format!("INSERT OR FAIL INTO {table} ({columns}) VALUES {values}");
                    self.fetch_chunks(rows, &statement, &mut |_| Ok(true)).await?
                }
            }
            Ok(())
        })
    }

    /// Inserts `given` into the columns of the same names.
    pub(crate) async fn insert(
        &mut self,
        table: &str,
        given: Given,
        on_conflict: &str,
    ) -> Result<()> {
        // Without a WHERE, SQLite reads ON CONFLICT as the start of a join.
        let sql = format!(
            "INSERT INTO {table} ({}) SELECT * FROM given WHERE true {on_conflict}",
            given.columns
        );
        self.run_for(given, &sql).await
    }

    /// Deletes the rows that equal one of `given` in its columns, which must begin the table's key.
    pub(crate) async fn delete(&mut self, table: &str, given: Given) -> Result<()> {
        let columns = given.columns;
        let sql = format!("DELETE FROM {table} WHERE ({columns}) IN (SELECT {columns} FROM given)");
        self.run_for(given, &sql).await
    }

    /// Returns whether it read to the end.
    fn fetch<'a>(
        &'a mut self,
        sql: String,
        parameters: Vec<Bound>,
        on_row: OnRow<'a>,
    ) -> BoxFuture<'a, Result<bool>> {
        let stream: RowStream<'_> = match self {
            Self::Sqlite(transaction) => sqlite_rows(sqlite_query(sql, parameters), transaction),
            Self::Postgres(transaction) => {
                let query =
                    parameters.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, bound| {
                        match bound {
                            Bound::One(value) => bind!(query, value),
                            Bound::Ints(column) => query.bind(column),
                            Bound::Texts(column) => query.bind(column),
                            Bound::Blobs(column) => query.bind(column),
                        }
                    });
                let query = query.persistent(transaction.is_direct);
                Box::pin(query.fetch(&mut *transaction.inner).map_ok(Row::Postgres))
            }
        };
        Box::pin(read(stream, on_row))
    }
}

type Rows<'a> = Box<dyn ExactSizeIterator<Item = Vec<Value>> + Send + 'a>;
type SqliteQuery = Query<'static, Sqlite, SqliteArguments>;
type RowStream<'a> = BoxStream<'a, sqlx::Result<Row>>;

fn sqlite_query(sql: String, parameters: Vec<Bound>) -> SqliteQuery {
    parameters.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, bound| match bound {
        Bound::One(value) => bind!(query, value),
        _ => unreachable!("only PostgreSQL is given arrays"),
    })
}

/// Takes rows in bursts. One by one, each would wake SQLite's thread to make room for one more.
fn sqlite_rows<'a>(
    query: SqliteQuery,
    transaction: &'a mut Transaction<'static, Sqlite>,
) -> RowStream<'a> {
    let rows = query.fetch(&mut **transaction).map_ok(Row::Sqlite);
    Box::pin(rows.ready_chunks(sqlite::ROWS_AHEAD).flat_map(stream::iter))
}

/// Returns whether it read to the end.
async fn read(mut stream: RowStream<'_>, on_row: OnRow<'_>) -> Result<bool> {
    while let Some(row) = stream.try_next().await.classified()? {
        if !on_row(&row)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Says whether it wants more rows. It and the futures that take it are boxed, or the drivers'
/// code would be compiled again for every query, in every crate that awaits one.
type OnRow<'a> = &'a mut (dyn FnMut(&Row) -> Result<bool> + Send);

fn keep<T: FromRow>(row: &Row, rows: &mut Vec<T>, more: impl FnOnce(&T) -> bool) -> Result<bool> {
    let row = T::from_row(&mut Columns::of(row))?;
    let wants_more = more(&row);
    rows.push(row);
    Ok(wants_more)
}

/// For [`Tx::rows_while`].
pub(crate) fn within_page<T>(
    bytes_of: impl Fn(&T) -> usize + Send,
) -> impl FnMut(&T) -> bool + Send {
    within(PAGE_BYTES_MAX, bytes_of)
}

pub(crate) fn within<T>(
    bytes_max: usize,
    bytes_of: impl Fn(&T) -> usize + Send,
) -> impl FnMut(&T) -> bool + Send {
    let mut bytes = 0;
    move |row| {
        bytes += bytes_of(row);
        bytes < bytes_max
    }
}

/// For the first of `rows`. `statement` is given the text after `VALUES`.
fn next_query(rows: &mut Rows<'_>, statement: &dyn Fn(String) -> String) -> Option<SqliteQuery> {
    let size = SQLITE_CHUNK_ROWS.into_iter().find(|size| *size <= rows.len())?;
    let parameters: Vec<_> = rows.by_ref().take(size).flatten().map(Bound::One).collect();
    let tuple = format!("({})", vec!["?"; parameters.len() / size].join(","));
    Some(sqlite_query(statement(vec![tuple.as_str(); size].join(",")), parameters))
}

fn transpose(rows: Vec<Vec<Value>>) -> Vec<Bound> {
    let mut columns: Vec<Bound> = rows[0]
        .iter()
        .map(|value| match value {
            Value::Int(_) => Bound::Ints(Vec::new()),
            Value::Text(_) => Bound::Texts(Vec::new()),
            Value::Bytes(_) => Bound::Blobs(Vec::new()),
        })
        .collect();
    for row in rows {
        for (column, value) in columns.iter_mut().zip(row) {
            match (column, value) {
                (Bound::Ints(column), Value::Int(value)) => column.push(value),
                (Bound::Texts(column), Value::Text(value)) => column.push(value),
                (Bound::Blobs(column), Value::Bytes(value)) => column.push(value),
                _ => unreachable!("a column has one type"),
            }
        }
    }
    columns
}
