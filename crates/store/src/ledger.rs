//! The ledger, its bodies and its heads.

use std::{borrow::Cow, collections::HashMap};

use thrice_events::{Digest, Event, EventId, EventType, Lesson, Position, Scope, Time, json};
use thrice_rules::Findings;
use thrice_runtime::telemetry::Trace;

use crate::{
    Error, Result, Tx,
    sizes::{ENTRY_BYTES, page_length},
    tx::{given, within},
    values::{Columns, FromRow, row, struct_row},
};

const RANGES_BYTES_MAX: usize = 4 << 20;
/// Larger findings are mostly verdicts, where some forty bytes make a row.
const LARGE_FINDINGS_BYTES: usize = 16 << 10;

pub(crate) const ENTRY: &str = "l.scope, l.position, l.id, l.type, l.digest, l.findings, l.rules_version, l.hash, l.received_ms";
const FINDINGS_ROW: &str =
    "l.scope, l.position, l.id, l.rules_version, l.received_ms, l.trace, l.type, l.findings";
pub(crate) const EVENT: &str = "coalesce(l.event, (SELECT b.event FROM bodies b WHERE b.received_ms = l.received_ms AND b.scope = l.scope AND b.position = l.position))";

#[derive(Clone, PartialEq, Debug)]
pub struct Head {
    pub scope: Scope,
    pub position: Position,
    pub hash: Digest,
    pub rules_version: i64,
}

struct_row!(Head { scope, position, hash, rules_version });

/// One row of the ledger, as stored.
#[derive(Clone, Debug)]
pub struct Entry {
    pub scope: Scope,
    pub position: Position,
    pub id: EventId,
    pub event_type: EventType,
    pub digest: Digest,
    pub findings: String,
    pub rules_version: i64,
    pub hash: Digest,
    pub received: Time,
}

struct_row!(Entry {
    scope,
    position,
    id,
    event_type,
    digest,
    findings,
    rules_version,
    hash,
    received
});

impl Entry {
    pub fn read_findings(&self) -> Result<Findings> {
        parse_findings(self.event_type, &self.findings, self.received)
    }
}

fn parse_findings(event_type: EventType, json: &str, received: Time) -> Result<Findings> {
    Ok(Findings::parse(event_type, json).map_err(Error::damaged)?.with_plausible_times(received))
}

/// As much of an entry as the projector needs. Each column that is read costs time.
pub struct FindingsRow {
    pub scope: Scope,
    pub position: Position,
    pub id: EventId,
    pub rules_version: i64,
    pub received: Time,
    pub trace: Option<Trace>,
    pub event_type: EventType,
    bytes: usize,
    /// Parsed as the row arrives, while the database reads the next. `None` once taken.
    findings: Option<Result<Findings>>,
}

impl FromRow for FindingsRow {
    fn from_row(columns: &mut Columns<'_>) -> Result<Self> {
        let ((scope, position, id, rules_version), (received, trace, event_type)) =
            FromRow::from_row(columns)?;
        let json: String = columns.take()?;
        let (bytes, findings) = (json.len(), Some(parse_findings(event_type, &json, received)));
        Ok(Self {
            scope,
            position,
            id,
            rules_version,
            received,
            trace,
            event_type,
            bytes,
            findings,
        })
    }
}

impl FindingsRow {
    /// The bytes of its findings. Large ones count four times.
    pub fn weight(&self) -> usize {
        if self.bytes > LARGE_FINDINGS_BYTES { 4 * self.bytes } else { self.bytes }
    }

    pub fn take_findings(&mut self) -> Result<Findings> {
        self.findings.take().unwrap_or_else(|| Err(Error::damaged("findings were read twice")))
    }
}

/// An entry with its canonical event, unless that is gone.
pub struct FullEntry {
    pub entry: Entry,
    pub event: Option<String>,
}

struct_row!(FullEntry { entry, event });

impl FullEntry {
    pub fn read_event(&self) -> Result<Option<Event>> {
        let decode = |event: &String| {
            json::decode(event.as_bytes(), &self.entry.scope).map_err(Error::damaged)
        };
        self.event.as_ref().map(decode).transpose()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.entry.findings.len() + self.event.as_ref().map_or(0, String::len)
    }
}

/// What identifies a recorded event's content.
pub struct RecordedId {
    pub scope: Scope,
    pub id: EventId,
    pub position: Position,
    pub digest: Digest,
    pub sent_digest: Option<Digest>,
}

struct_row!(RecordedId { scope, id, position, digest, sent_digest });

impl RecordedId {
    /// As [`thrice_events::Sealed::digests`].
    pub fn digests(&self) -> [Option<Digest>; 2] {
        [Some(self.digest), self.sent_digest]
    }
}

/// Holds these heads until the commit, creating the missing. Pass them sorted, against deadlock.
pub async fn lock_heads(tx: &mut Tx, scopes: &[&Scope]) -> Result<Vec<Head>> {
    let rows = given("scope, hash", scopes.iter().map(|scope| row![scope, Digest::default()]));
    let sql = "INSERT INTO heads SELECT scope, 0, hash, 0 FROM given WHERE true
        ON CONFLICT (scope) DO UPDATE SET position = heads.position
        RETURNING scope, position, hash, rules_version";
    tx.rows_for(rows, sql).await
}

/// Creates the missing heads, and waits for no writer of the others. Pass them sorted.
pub async fn add_heads(tx: &mut Tx, scopes: &[&Scope]) -> Result<()> {
    let rows = given("scope, hash", scopes.iter().map(|scope| row![scope, Digest::default()]));
    let sql = "INSERT INTO heads SELECT g.scope, 0, g.hash, 0 FROM given g
        WHERE (SELECT 1 FROM heads h WHERE h.scope = g.scope) IS NULL ON CONFLICT DO NOTHING";
    tx.run_for(rows, sql).await
}

/// Every scope that was ever sent a message, by name.
pub async fn heads(tx: &mut Tx) -> Result<Vec<Head>> {
    tx.rows("SELECT scope, position, hash, rules_version FROM heads ORDER BY scope", row![]).await
}

pub async fn head(tx: &mut Tx, scope: &Scope) -> Result<Option<Head>> {
    Ok(tx
        .rows(
            "SELECT scope, position, hash, rules_version FROM heads WHERE scope = $1",
            row![scope],
        )
        .await?
        .pop())
}

/// The scopes that have entries, whatever `heads` says.
pub async fn scopes_with_entries(tx: &mut Tx) -> Result<Vec<Scope>> {
    tx.rows("SELECT DISTINCT scope FROM ledger", row![]).await
}

pub struct NewEntry<'a> {
    pub entry: Entry,
    /// Canonical. `None` if it comes erased from another database.
    pub event: Option<Cow<'a, str>>,
    pub sent_digest: Option<Digest>,
    pub trace: Option<Trace>,
}

/// Appends entries and moves the heads to `heads`, which must be locked.
pub async fn append(tx: &mut Tx, entries: &[NewEntry<'_>], heads: &[&Head]) -> Result<()> {
    // In their keys' order, which is the cheapest to index and to read back.
    let mut entries: Vec<&NewEntry<'_>> = entries.iter().collect();
    entries.sort_by_key(|new| &new.entry.scope);
    let rows = entries.iter().map(|NewEntry { entry, event, sent_digest, trace }| {
        let Entry {
            scope,
            position,
            id,
            event_type,
            digest,
            findings,
            rules_version,
            hash,
            received,
        } = entry;
        let event = event.as_deref().filter(|_| !event_type.is_erasable());
        row![
            scope,
            position,
            id,
            event_type,
            digest,
            sent_digest,
            event,
            findings,
            rules_version,
            hash,
            received,
            trace
        ]
    });
    let columns = "scope, position, id, type, digest, sent_digest, event, findings, rules_version, hash, received_ms, trace";
    tx.append("ledger", columns, rows).await?;

    entries.retain(|new| new.entry.event_type.is_erasable() && new.event.is_some());
    let rows = entries.iter().map(|NewEntry { entry, event, .. }| {
        row![entry.received, entry.scope, entry.position, event.as_deref()]
    });
    tx.append("bodies", "received_ms, scope, position, event", rows).await?;

    let rows =
        heads.iter().map(|head| row![head.scope, head.position, head.hash, head.rules_version]);
    let replace = "ON CONFLICT (scope) DO UPDATE
        SET position = excluded.position, hash = excluded.hash, rules_version = excluded.rules_version";
    tx.insert("heads", given("scope, position, hash, rules_version", rows), replace).await
}

const BY_ID: &str = "FROM given g CROSS JOIN ledger l WHERE l.id = g.id AND l.scope = g.scope";

pub async fn known(tx: &mut Tx, ids: &[(&Scope, &EventId)]) -> Result<Vec<RecordedId>> {
    // In the index's order, each look-up finds the pages of the one before at hand.
    let mut ids = ids.to_vec();
    ids.sort_by_cached_key(|(_, id)| {
        id.as_str().as_bytes().first_chunk().copied().map(u32::from_be_bytes)
    });
    let ids = given("scope, id", ids.iter().map(|(scope, id)| row![scope, id]));
    tx.rows_for(ids, &format!("SELECT l.scope, l.id, l.position, l.digest, l.sent_digest {BY_ID}"))
        .await
}

pub async fn entries_by_id(tx: &mut Tx, ids: &[(&Scope, &EventId)]) -> Result<Vec<Entry>> {
    let ids = given("scope, id", ids.iter().map(|(scope, id)| row![scope, id]));
    tx.rows_for(ids, &format!("SELECT {ENTRY} {BY_ID}")).await
}

pub async fn full_entry(tx: &mut Tx, scope: &Scope, id: &EventId) -> Result<Option<FullEntry>> {
    let sql = format!("SELECT {ENTRY}, {EVENT} FROM ledger l WHERE l.id = $2 AND l.scope = $1");
    Ok(tx.rows(&sql, row![scope, id]).await?.pop())
}

/// In no order.
pub async fn full_entries_by_id(
    tx: &mut Tx,
    scope: &Scope,
    ids: &[&EventId],
) -> Result<Vec<FullEntry>> {
    let ledger = tx.join("ledger l", "l.id = g.id AND l.scope = g.scope");
    let ids = given("scope, id", ids.iter().map(|id| row![scope, id]));
    tx.rows_for(ids, &format!("SELECT {ENTRY}, {EVENT} FROM given g {ledger}")).await
}

/// The entries at these positions, in no order.
pub async fn full_entries_at(
    tx: &mut Tx,
    scope: &Scope,
    positions: &[Position],
) -> Result<Vec<FullEntry>> {
    let places = given("scope, position", positions.iter().map(|position| row![scope, position]));
    let ledger = tx.join("ledger l", "l.scope = g.scope AND l.position = g.position");
    let sql = format!("SELECT {ENTRY}, {EVENT} FROM given g {ledger}");
    tx.rows_for(places, &sql).await
}

/// Up to `limit` entries after `after`, in order. Only an empty page means the end.
pub async fn page(
    tx: &mut Tx,
    scope: &Scope,
    after: Position,
    limit: i64,
) -> Result<Vec<FullEntry>> {
    let rest = "FROM ledger l WHERE l.scope = $1 AND l.position > $2 ORDER BY l.position LIMIT $3";
    let sql = format!("SELECT CAST({ENTRY_BYTES} AS BIGINT) {rest}");
    let limit = page_length(tx.rows::<i64>(&sql, row![scope, after, limit]).await?) as i64;
    tx.rows(&format!("SELECT {ENTRY}, {EVENT} {rest}"), row![scope, after, limit]).await
}

/// The findings at these positions, in no order.
pub async fn findings_at(
    tx: &mut Tx,
    scope: &Scope,
    positions: &[Position],
) -> Result<Vec<FindingsRow>> {
    let places = given("scope, position", positions.iter().map(|position| row![scope, position]));
    let ledger = tx.join("ledger l", "l.scope = g.scope AND l.position = g.position");
    tx.rows_for(places, &format!("SELECT {FINDINGS_ROW} FROM given g {ledger}")).await
}

/// The start of the entries in each `after + 1 ..= until`, in order. For a transaction that writes: there the planner is held to the key's index.
pub async fn ranges(
    tx: &mut Tx,
    ranges: &[(Scope, Position, Position)],
) -> Result<Vec<FindingsRow>> {
    let ranges = given(
        "scope, low, high",
        ranges.iter().map(|(scope, after, until)| row![scope, after, until]),
    );
    // The key's index gives the order. To ask for it would have both databases sort every row.
    let sql = format!(
        "SELECT {FINDINGS_ROW} FROM given g CROSS JOIN ledger l WHERE l.scope = g.scope AND l.position > g.low AND l.position <= g.high"
    );
    let mut entries =
        tx.rows_for_while(ranges, &sql, within(RANGES_BYTES_MAX, FindingsRow::weight)).await?;
    entries.sort_by(|one, other| (&one.scope, one.position).cmp(&(&other.scope, other.position)));
    Ok(entries)
}

/// The lessons that were published at these positions.
pub async fn lessons_at(
    tx: &mut Tx,
    scope: &Scope,
    positions: &[Position],
) -> Result<HashMap<Position, Lesson>> {
    let places = given("scope, position", positions.iter().map(|position| row![scope, position]));
    let sql = "SELECT l.position, l.event FROM given g CROSS JOIN ledger l WHERE l.scope = g.scope AND l.position = g.position";
    let mut lessons = HashMap::new();
    for (position, event) in tx.rows_for::<(Position, String)>(places, sql).await? {
        let event = json::decode(event.as_bytes(), scope).map_err(Error::damaged)?;
        lessons.extend(event.body.lesson().map(|lesson| (position, lesson.clone())));
    }
    Ok(lessons)
}
