PRAGMA application_id = 0x54485243; -- "THRC"
PRAGMA user_version = 1;

-- Written by the recorder -----------------------------------------------------------------

-- The newest entry of each scope. A writer locks this row, which fences every other writer.
CREATE TABLE heads (
    scope         TEXT PRIMARY KEY,
    position      INTEGER NOT NULL,
    hash          BLOB NOT NULL,
    rules_version INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE ledger (
    scope         TEXT NOT NULL,
    position      INTEGER NOT NULL CHECK (position > 0),
    id            TEXT NOT NULL,
    type          TEXT NOT NULL,
    digest        BLOB NOT NULL, -- of the canonical event
    sent_digest   BLOB, -- of the event before cleaning, if that differs
    event         TEXT, -- null if it lies in bodies
    findings      TEXT NOT NULL,
    rules_version INTEGER NOT NULL,
    hash          BLOB NOT NULL,
    received_ms   INTEGER NOT NULL, -- for display and trends; no rule or hash reads it
    trace         TEXT, -- nor this: the W3C context for the projector to go on in
    PRIMARY KEY (scope, position),
    UNIQUE (id, scope)
) STRICT;

-- Outcomes and evidence lie apart from the chain, which covers only their digests.
-- The time leads the key so that a batch's keys lie together, however many scopes it has.
CREATE TABLE bodies (
    received_ms INTEGER NOT NULL,
    scope       TEXT NOT NULL,
    position    INTEGER NOT NULL,
    event       TEXT NOT NULL,
    PRIMARY KEY (received_ms, scope, position)
) STRICT;

-- A body can be deleted only once it is named here.
CREATE TABLE erasures (
    scope     TEXT NOT NULL,
    position  INTEGER NOT NULL,
    erased_by TEXT NOT NULL,
    reason    TEXT,
    erased_ms INTEGER NOT NULL,
    PRIMARY KEY (scope, position)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER ledger_no_update BEFORE UPDATE ON ledger
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_no_delete BEFORE DELETE ON ledger
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER bodies_no_update BEFORE UPDATE ON bodies
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER bodies_no_delete BEFORE DELETE ON bodies
WHEN NOT EXISTS (SELECT 1 FROM erasures WHERE scope = OLD.scope AND position = OLD.position)
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER erasures_no_update BEFORE UPDATE ON erasures
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER erasures_no_delete BEFORE DELETE ON erasures
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
-- INSERT OR REPLACE deletes without firing the delete triggers. With ABORT, every insert would keep
-- a journal of its own.
CREATE TRIGGER ledger_no_replace BEFORE INSERT ON ledger
WHEN EXISTS (SELECT 1 FROM ledger WHERE scope = NEW.scope AND position = NEW.position)
  OR EXISTS (SELECT 1 FROM ledger WHERE scope = NEW.scope AND id = NEW.id)
BEGIN SELECT RAISE(ROLLBACK, 'the ledger is append-only'); END;
CREATE TRIGGER bodies_no_replace BEFORE INSERT ON bodies
WHEN EXISTS (SELECT 1 FROM bodies WHERE received_ms = NEW.received_ms AND scope = NEW.scope AND position = NEW.position)
BEGIN SELECT RAISE(ROLLBACK, 'the ledger is append-only'); END;
CREATE TRIGGER erasures_no_replace BEFORE INSERT ON erasures
WHEN EXISTS (SELECT 1 FROM erasures WHERE scope = NEW.scope AND position = NEW.position)
BEGIN SELECT RAISE(ROLLBACK, 'the ledger is append-only'); END;

-- Every revision, with what judging needs of it. Its text is in the ledger, at `position`.
CREATE TABLE revisions (
    scope    TEXT NOT NULL,
    lesson   TEXT NOT NULL,
    revision INTEGER NOT NULL,
    position INTEGER NOT NULL,
    terms    TEXT NOT NULL,
    PRIMARY KEY (scope, lesson, revision)
) STRICT, WITHOUT ROWID;

-- The heads that are not retired, under each cue and pattern that they fit.
CREATE TABLE live_keys (
    scope    TEXT NOT NULL,
    key      TEXT NOT NULL,
    lesson   TEXT NOT NULL,
    revision INTEGER NOT NULL,
    PRIMARY KEY (key, scope, lesson)
) STRICT, WITHOUT ROWID;
CREATE INDEX live_keys_by_lesson ON live_keys (lesson, scope);

-- The same heads, under each stem of their text.
CREATE TABLE live_words (
    scope    TEXT NOT NULL,
    stem     TEXT NOT NULL,
    position INTEGER NOT NULL,
    weight   INTEGER NOT NULL,
    strength INTEGER NOT NULL,
    PRIMARY KEY (scope, stem, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX live_words_by_position ON live_words (scope, position);

-- How many of them have each stem.
CREATE TABLE live_stems (
    scope   TEXT NOT NULL,
    stem    TEXT NOT NULL,
    lessons INTEGER NOT NULL,
    PRIMARY KEY (scope, stem)
) STRICT, WITHOUT ROWID;

CREATE TABLE decided_items (
    scope TEXT NOT NULL,
    item  TEXT NOT NULL,
    PRIMARY KEY (scope, item)
) STRICT, WITHOUT ROWID;

CREATE TABLE rejects (
    id          INTEGER PRIMARY KEY,
    scope       TEXT NOT NULL,
    source      TEXT NOT NULL, -- a file, TOPIC/PARTITION or a command
    number      INTEGER NOT NULL, -- the line or offset; -1 if the source has none
    digest      BLOB NOT NULL,
    reason      TEXT NOT NULL,
    message     TEXT NOT NULL,
    body        TEXT NOT NULL,
    trusted     INTEGER NOT NULL, -- it came with a reviewer's authority, other than by signature
    original    BLOB, -- the bytes as sent, if a retry needs them and they hold no secret
    signature   BLOB,
    -- While held, the same message at the same place stays rejected even if it would pass:
    -- for good on a topic ('log'), and until an import has run to its end ('import').
    held        TEXT,
    settled     INTEGER NOT NULL DEFAULT 0, -- it was sent again
    received_ms INTEGER NOT NULL,
    UNIQUE (source, number, digest)
) STRICT;
CREATE INDEX rejects_by_scope ON rejects (scope, id);
CREATE INDEX rejects_held_by_import ON rejects (id) WHERE held = 'import';

-- Written by the projector; all but its cursors can be rebuilt from the ledger -------------

CREATE TABLE projected (
    scope     TEXT PRIMARY KEY,
    position  INTEGER NOT NULL,
    announced INTEGER NOT NULL -- the outbox has every change up to here, so a rebuild adds none
) STRICT, WITHOUT ROWID;

-- In one row, since a batch changes most of them.
CREATE TABLE scope_totals (
    scope    TEXT PRIMARY KEY,
    counters TEXT NOT NULL -- a JSON object of numbers
) STRICT, WITHOUT ROWID;
CREATE VIEW counters AS SELECT scope, c.key AS name, c.value FROM scope_totals t, json_each(t.counters) c;

CREATE TABLE day_totals (
    scope       TEXT NOT NULL,
    day         TEXT NOT NULL,
    runs        INTEGER NOT NULL,
    failed_runs INTEGER NOT NULL,
    recurred    INTEGER NOT NULL,
    avoided     INTEGER NOT NULL,
    PRIMARY KEY (scope, day)
) STRICT, WITHOUT ROWID;

CREATE TABLE revision_totals (
    scope    TEXT NOT NULL,
    lesson   TEXT NOT NULL,
    revision INTEGER NOT NULL,
    selected INTEGER NOT NULL,
    recurred INTEGER NOT NULL,
    avoided  INTEGER NOT NULL,
    unknown  INTEGER NOT NULL,
    missed   INTEGER NOT NULL,
    withheld INTEGER NOT NULL,
    streak   INTEGER NOT NULL,
    shown_tasks    INTEGER NOT NULL, -- these four count only under a holdout
    shown_hit      INTEGER NOT NULL,
    withheld_tasks INTEGER NOT NULL,
    withheld_hit   INTEGER NOT NULL,
    PRIMARY KEY (scope, lesson, revision)
) STRICT, WITHOUT ROWID;
CREATE INDEX revisions_by_hits ON revision_totals (scope, (recurred + missed)) WHERE recurred + missed >= 3;

-- The tasks that a revision's holdout has counted.
CREATE TABLE trials (
    scope    TEXT NOT NULL,
    lesson   TEXT NOT NULL,
    revision INTEGER NOT NULL,
    task     TEXT NOT NULL, -- a digest of its name
    PRIMARY KEY (scope, lesson, revision, task)
) STRICT, WITHOUT ROWID;

CREATE TABLE pattern_totals (
    scope         TEXT NOT NULL,
    pattern       TEXT NOT NULL,
    template      TEXT NOT NULL,
    runs          INTEGER NOT NULL,
    occurrences   INTEGER NOT NULL,
    recovered     INTEGER NOT NULL,
    wasted_ms     INTEGER NOT NULL,
    first_seen_ms INTEGER NOT NULL,
    last_seen_ms  INTEGER NOT NULL,
    PRIMARY KEY (pattern, scope)
) STRICT, WITHOUT ROWID;
CREATE INDEX patterns_by_impact ON pattern_totals (scope, runs DESC, wasted_ms DESC, pattern);

-- A pattern divided by phenotype, agent, model, status, day or `label:NAME`.
CREATE TABLE pattern_slices (
    scope       TEXT NOT NULL,
    dimension   TEXT NOT NULL,
    pattern     TEXT NOT NULL,
    value       TEXT NOT NULL,
    runs        INTEGER NOT NULL,
    occurrences INTEGER NOT NULL,
    wasted_ms   INTEGER NOT NULL,
    PRIMARY KEY (scope, pattern, dimension, value)
) STRICT, WITHOUT ROWID;

CREATE TABLE pattern_runs (
    scope    TEXT NOT NULL,
    pattern  TEXT NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (scope, pattern, position)
) STRICT, WITHOUT ROWID;

-- The runs that failed at a task since it was last solved.
CREATE TABLE failed_attempts (
    scope    TEXT NOT NULL,
    task     TEXT NOT NULL, -- a digest of its name
    position INTEGER NOT NULL,
    PRIMARY KEY (scope, task, position)
) STRICT, WITHOUT ROWID;

-- The citations of each handoff that no outcome has named; 0 for one that was named before it came.
CREATE TABLE handoff_links (
    scope    TEXT NOT NULL,
    handoff  TEXT NOT NULL,
    unlinked INTEGER NOT NULL,
    PRIMARY KEY (scope, handoff)
) STRICT, WITHOUT ROWID;

CREATE TABLE tallies (
    scope   TEXT NOT NULL,
    subject TEXT NOT NULL,
    tally   TEXT NOT NULL,
    struck  INTEGER NOT NULL, -- a lesson's, with strikes that an avoided failure would clear
    PRIMARY KEY (scope, subject)
) STRICT, WITHOUT ROWID;
CREATE INDEX tallies_struck ON tallies (scope, subject) WHERE struck = 1;

CREATE TABLE conversation_strikes (
    scope        TEXT NOT NULL,
    subject      TEXT NOT NULL,
    conversation TEXT NOT NULL,
    round        INTEGER NOT NULL,
    PRIMARY KEY (scope, subject, conversation)
) STRICT, WITHOUT ROWID;

CREATE TABLE items (
    scope           TEXT NOT NULL,
    id              TEXT NOT NULL,
    subject         TEXT NOT NULL,
    kind            TEXT NOT NULL,
    state           TEXT NOT NULL,
    count           INTEGER NOT NULL,
    opened_position INTEGER NOT NULL,
    item            TEXT NOT NULL,
    PRIMARY KEY (id, scope)
) STRICT;
CREATE INDEX items_by_state ON items (scope, state, kind);

-- What the world is told: each change of an item's state, and each reject. Rows stay, as the feed.
CREATE TABLE outbox (
    channel TEXT NOT NULL,
    scope   TEXT NOT NULL,
    version INTEGER NOT NULL,
    key     TEXT NOT NULL,
    payload TEXT NOT NULL,
    trace   TEXT,
    made_ms INTEGER NOT NULL, -- when its cause was received
    due     INTEGER NOT NULL DEFAULT 1, -- how often it must reach its topic
    sent    INTEGER NOT NULL DEFAULT 0,
    echoed  INTEGER NOT NULL DEFAULT 0, -- it was read back from the topic
    PRIMARY KEY (channel, scope, version, key)
) STRICT;
CREATE INDEX outbox_by_key ON outbox (key, scope, version);
CREATE INDEX outbox_unsent ON outbox (channel, scope, version) WHERE sent < due;

-- Kafka -------------------------------------------------------------------------------------

CREATE TABLE cursors (
    topic       TEXT NOT NULL,
    partition   INTEGER NOT NULL,
    next_offset INTEGER NOT NULL,
    -- These tell the log that was read from another that reuses its offsets.
    log_id      TEXT NOT NULL,
    last_offset INTEGER,
    last_digest BLOB,
    PRIMARY KEY (topic, partition)
) STRICT, WITHOUT ROWID;

-- Ranges that Kafka dropped before they were read, and who accepted that.
CREATE TABLE losses (
    id          INTEGER PRIMARY KEY,
    topic       TEXT NOT NULL,
    partition   INTEGER NOT NULL,
    description TEXT NOT NULL,
    accepted_by TEXT NOT NULL,
    reason      TEXT NOT NULL,
    accepted_ms INTEGER NOT NULL
) STRICT;

-- The episode guard. No part of the ledger: a row is deleted a day after its last change. --

CREATE TABLE episodes (
    scope      TEXT NOT NULL,
    id         TEXT NOT NULL,
    state      TEXT NOT NULL,
    expires_ms INTEGER NOT NULL,
    PRIMARY KEY (id, scope)
) STRICT;
CREATE INDEX episodes_by_expiry ON episodes (expires_ms);

-- Access and webhooks -----------------------------------------------------------------------

CREATE TABLE tokens (
    digest     BLOB PRIMARY KEY, -- of the secret
    name       TEXT NOT NULL,
    role       TEXT NOT NULL,
    scopes     TEXT NOT NULL, -- a JSON list; empty for all
    created_ms INTEGER NOT NULL,
    revoked_ms INTEGER
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX tokens_in_use ON tokens (name) WHERE revoked_ms IS NULL;

-- Browsers' sessions, and links that work once.
CREATE TABLE sign_ins (
    digest     BLOB PRIMARY KEY,
    token      BLOB NOT NULL,
    is_link    INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE webhooks (
    target TEXT PRIMARY KEY -- a digest of the URL
) STRICT, WITHOUT ROWID;

CREATE TABLE webhook_cursors (
    target  TEXT NOT NULL,
    scope   TEXT NOT NULL,
    version INTEGER NOT NULL,
    item    TEXT NOT NULL,
    horizon INTEGER NOT NULL, -- changes up to here are from before the webhook was set up
    PRIMARY KEY (target, scope)
) STRICT, WITHOUT ROWID;

-- For analysts: docs/analytics.md. Columns may be added, and none is renamed or removed. ----

CREATE VIEW runs AS
SELECT scope, position, id AS outcome, coalesce(datetime(findings ->> 'at'), datetime(received_ms / 1000, 'unixepoch')) AS at,
       coalesce(substr(findings ->> 'at', 1, 10), date(received_ms / 1000, 'unixepoch')) AS day,
       findings ->> 'task' AS task, findings ->> 'conversation' AS conversation,
       findings ->> 'agent' AS agent, findings ->> 'model' AS model, coalesce(findings -> 'labels', '{}') AS labels,
       findings ->> 'status' AS status, findings ->> 'derived' AS derived, findings -> 'phenotypes' AS phenotypes,
       findings ->> 'steps' AS steps, json_array_length(findings -> 'failures') AS failures, findings ->> 'handoff' AS handoff
FROM ledger WHERE type = 'outcome';

CREATE VIEW failures AS
SELECT scope, position, l.id AS outcome, coalesce(datetime(findings ->> 'at'), datetime(received_ms / 1000, 'unixepoch')) AS at,
       coalesce(substr(findings ->> 'at', 1, 10), date(received_ms / 1000, 'unixepoch')) AS day,
       findings ->> 'task' AS task, findings ->> 'agent' AS agent, findings ->> 'model' AS model, findings ->> 'status' AS status,
       f.value ->> 'item' AS item, f.value ->> 'pattern' AS pattern, f.value ->> 'template' AS template,
       f.value ->> 'match' AS match_result, f.value ->> 'lesson' AS lesson,
       coalesce(f.value ->> 'recovered', 0) AS recovered, coalesce(f.value ->> 'routine', 0) AS routine,
       coalesce(f.value ->> 'wasted_ms', 0) AS wasted_ms
FROM ledger l, json_each(findings -> 'failures') f WHERE l.type = 'outcome';

CREATE VIEW patterns AS
SELECT scope, pattern, template, runs, occurrences, recovered, wasted_ms,
       datetime(first_seen_ms / 1000, 'unixepoch') AS first_seen, datetime(last_seen_ms / 1000, 'unixepoch') AS last_seen
FROM pattern_totals;

CREATE VIEW patterns_by_day AS
SELECT s.scope, s.value AS day, s.pattern, t.template, s.runs, s.occurrences, s.wasted_ms
FROM pattern_slices s JOIN pattern_totals t ON t.scope = s.scope AND t.pattern = s.pattern
WHERE s.dimension = 'day';

CREATE VIEW lesson_record AS
SELECT t.scope, t.lesson, t.revision,
       t.revision = (SELECT max(revision) FROM revision_totals WHERE scope = t.scope AND lesson = t.lesson) AS is_head,
       coalesce(l.event -> 'lesson' ->> 'retired', 0) AS retired,
       coalesce(datetime(coalesce(l.event, l.findings) ->> 'at'), datetime(received_ms / 1000, 'unixepoch')) AS published_at,
       l.event ->> 'reviewer' AS reviewer, l.event -> 'lesson' ->> 'title' AS title, l.event -> 'lesson' ->> 'advice' AS advice,
       t.selected, t.recurred, t.avoided, t.unknown, t.missed, t.withheld, t.streak,
       t.shown_tasks, t.shown_hit, t.withheld_tasks, t.withheld_hit
FROM revision_totals t
JOIN revisions r ON r.scope = t.scope AND r.lesson = t.lesson AND r.revision = t.revision
JOIN ledger l ON l.scope = r.scope AND l.position = r.position;

CREATE VIEW review_items AS
SELECT i.scope, i.id AS item, i.kind, i.state, i.subject, i.item ->> 'title' AS title, i.count AS strikes,
       coalesce(i.item ->> 'regression', 0) AS regression, i.item ->> 'opened_by' AS opened_by,
       (SELECT coalesce(datetime(coalesce(l.event, l.findings) ->> 'at'), datetime(received_ms / 1000, 'unixepoch'))
        FROM ledger l WHERE l.scope = i.scope AND l.position = i.opened_position) AS opened_at,
       (SELECT coalesce(datetime(coalesce(l.event, l.findings) ->> 'at'), datetime(received_ms / 1000, 'unixepoch'))
        FROM ledger l WHERE l.scope = i.scope AND l.id = i.item ->> 'ended_by') AS ended_at,
       i.item ->> 'reviewer' AS reviewer, i.item ->> 'reason' AS reason
FROM items i;

CREATE VIEW coverage AS
SELECT h.scope,
       coalesce(t.counters ->> 'outcomes', 0) AS outcomes,
       coalesce(t.counters ->> 'unverified', 0) AS unverified,
       coalesce(t.counters ->> 'unresolved_evidence', 0) AS unresolved_evidence,
       coalesce(t.counters ->> 'unresolved_handoff', 0) AS unresolved_handoff,
       coalesce(t.counters ->> 'unresolved_citation', 0) AS unresolved_citation,
       coalesce(t.counters ->> 'unlinked_citations', 0) AS unlinked_citations,
       (SELECT count(*) FROM rejects r WHERE r.scope = h.scope AND r.settled = 0) AS rejects,
       h.position - coalesce((SELECT position FROM projected p WHERE p.scope = h.scope), 0) AS unprojected
FROM heads h LEFT JOIN scope_totals t ON t.scope = h.scope;
