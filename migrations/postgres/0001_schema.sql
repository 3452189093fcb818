-- Keys are compared byte by byte (COLLATE "C"), so that lists come in the order SQLite gives.
-- A fillfactor leaves room for a row's next version in its page, so that an update touches no index.

-- Written by the recorder -----------------------------------------------------------------

-- The newest entry of each scope. A writer locks this row, which fences every other writer.
CREATE TABLE heads (
    scope         text COLLATE "C" PRIMARY KEY,
    position      bigint NOT NULL,
    hash          bytea NOT NULL,
    rules_version bigint NOT NULL
) WITH (fillfactor = 40);

CREATE TABLE ledger (
    scope         text COLLATE "C" NOT NULL,
    position      bigint NOT NULL CHECK (position > 0),
    id            text COLLATE "C" NOT NULL,
    type          text NOT NULL,
    digest        bytea NOT NULL, -- of the canonical event
    sent_digest   bytea, -- of the event before cleaning, if that differs
    event         text, -- null if it lies in bodies
    findings      text NOT NULL,
    rules_version bigint NOT NULL,
    hash          bytea NOT NULL,
    received_ms   bigint NOT NULL, -- for display and trends; no rule or hash reads it
    trace         text, -- nor this: the W3C context for the projector to go on in
    PRIMARY KEY (scope, position),
    UNIQUE (id, scope)
);

-- Outcomes and evidence lie apart from the chain, which covers only their digests.
-- The time leads the key so that a batch's keys lie together, however many scopes it has.
CREATE TABLE bodies (
    received_ms bigint NOT NULL,
    scope       text COLLATE "C" NOT NULL,
    position    bigint NOT NULL,
    event       text NOT NULL,
    PRIMARY KEY (received_ms, scope, position)
);

-- A body can be deleted only once it is named here.
CREATE TABLE erasures (
    scope     text COLLATE "C" NOT NULL,
    position  bigint NOT NULL,
    erased_by text NOT NULL,
    reason    text,
    erased_ms bigint NOT NULL,
    PRIMARY KEY (scope, position)
);

CREATE FUNCTION refuse_unless_erased() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM erasures e WHERE e.scope = OLD.scope AND e.position = OLD.position) THEN
        RAISE EXCEPTION 'the ledger is append-only';
    END IF;
    RETURN OLD;
END $$;
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE EXCEPTION 'the ledger is append-only'; END $$;
CREATE TRIGGER ledger_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger
FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER bodies_append_only BEFORE UPDATE OR TRUNCATE ON bodies
FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER bodies_erased_only BEFORE DELETE ON bodies
FOR EACH ROW EXECUTE FUNCTION refuse_unless_erased();
CREATE TRIGGER erasures_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON erasures
FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- Every revision, with what judging needs of it. Its text is in the ledger, at `position`.
CREATE TABLE revisions (
    scope    text COLLATE "C" NOT NULL,
    lesson   text COLLATE "C" NOT NULL,
    revision bigint NOT NULL,
    position bigint NOT NULL,
    terms    text NOT NULL,
    PRIMARY KEY (scope, lesson, revision)
);

-- The heads that are not retired, under each cue and pattern that they fit.
CREATE TABLE live_keys (
    scope    text COLLATE "C" NOT NULL,
    key      text COLLATE "C" NOT NULL,
    lesson   text COLLATE "C" NOT NULL,
    revision bigint NOT NULL,
    PRIMARY KEY (key, scope, lesson)
);
CREATE INDEX live_keys_by_lesson ON live_keys (lesson, scope);

-- The same heads, under each stem of their text.
CREATE TABLE live_words (
    scope    text COLLATE "C" NOT NULL,
    stem     text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    weight   bigint NOT NULL,
    strength bigint NOT NULL,
    PRIMARY KEY (scope, stem, position)
);
CREATE INDEX live_words_by_position ON live_words (scope, position);

-- How many of them have each stem.
CREATE TABLE live_stems (
    scope   text COLLATE "C" NOT NULL,
    stem    text COLLATE "C" NOT NULL,
    lessons bigint NOT NULL,
    PRIMARY KEY (scope, stem)
);

CREATE TABLE decided_items (
    scope text COLLATE "C" NOT NULL,
    item  text COLLATE "C" NOT NULL,
    PRIMARY KEY (scope, item)
);

CREATE TABLE rejects (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    scope       text COLLATE "C" NOT NULL,
    source      text COLLATE "C" NOT NULL, -- a file, TOPIC/PARTITION or a command
    number      bigint NOT NULL, -- the line or offset; -1 if the source has none
    digest      bytea NOT NULL,
    reason      text NOT NULL,
    message     text NOT NULL,
    body        text NOT NULL,
    trusted     bigint NOT NULL, -- it came with a reviewer's authority, other than by signature
    original    bytea, -- the bytes as sent, if a retry needs them and they hold no secret
    signature   bytea,
    -- While held, the same message at the same place stays rejected even if it would pass:
    -- for good on a topic ('log'), and until an import has run to its end ('import').
    held        text,
    settled     bigint NOT NULL DEFAULT 0, -- it was sent again
    received_ms bigint NOT NULL,
    UNIQUE (source, number, digest)
);
CREATE INDEX rejects_by_scope ON rejects (scope, id);
CREATE INDEX rejects_held_by_import ON rejects (id) WHERE held = 'import';

-- Written by the projector; all but its cursors can be rebuilt from the ledger -------------

CREATE TABLE projected (
    scope     text COLLATE "C" PRIMARY KEY,
    position  bigint NOT NULL,
    announced bigint NOT NULL -- the outbox has every change up to here, so a rebuild adds none
) WITH (fillfactor = 40);

-- In one row, since a batch changes most of them.
CREATE TABLE scope_totals (
    scope    text COLLATE "C" PRIMARY KEY,
    counters text NOT NULL -- a JSON object of numbers
) WITH (fillfactor = 45);
CREATE VIEW counters AS SELECT scope, c.key AS name, c.value::bigint FROM scope_totals t, json_each_text(t.counters::json) c;

CREATE TABLE day_totals (
    scope       text COLLATE "C" NOT NULL,
    day         text COLLATE "C" NOT NULL,
    runs        bigint NOT NULL,
    failed_runs bigint NOT NULL,
    recurred    bigint NOT NULL,
    avoided     bigint NOT NULL,
    PRIMARY KEY (scope, day)
) WITH (fillfactor = 45);

CREATE TABLE revision_totals (
    scope    text COLLATE "C" NOT NULL,
    lesson   text COLLATE "C" NOT NULL,
    revision bigint NOT NULL,
    selected bigint NOT NULL,
    recurred bigint NOT NULL,
    avoided  bigint NOT NULL,
    unknown  bigint NOT NULL,
    missed   bigint NOT NULL,
    withheld bigint NOT NULL,
    streak   bigint NOT NULL,
    shown_tasks    bigint NOT NULL, -- these four count only under a holdout
    shown_hit      bigint NOT NULL,
    withheld_tasks bigint NOT NULL,
    withheld_hit   bigint NOT NULL,
    PRIMARY KEY (scope, lesson, revision)
) WITH (fillfactor = 75);
CREATE INDEX revisions_by_hits ON revision_totals (scope, (recurred + missed)) WHERE recurred + missed >= 3;

-- The tasks that a revision's holdout has counted.
CREATE TABLE trials (
    scope    text COLLATE "C" NOT NULL,
    lesson   text COLLATE "C" NOT NULL,
    revision bigint NOT NULL,
    task     text COLLATE "C" NOT NULL, -- a digest of its name
    PRIMARY KEY (scope, lesson, revision, task)
);

CREATE TABLE pattern_totals (
    scope         text COLLATE "C" NOT NULL,
    pattern       text COLLATE "C" NOT NULL,
    template      text NOT NULL,
    runs          bigint NOT NULL,
    occurrences   bigint NOT NULL,
    recovered     bigint NOT NULL,
    wasted_ms     bigint NOT NULL,
    first_seen_ms bigint NOT NULL,
    last_seen_ms  bigint NOT NULL,
    PRIMARY KEY (pattern, scope)
);
CREATE INDEX patterns_by_impact ON pattern_totals (scope, runs DESC, wasted_ms DESC, pattern);

-- A pattern divided by phenotype, agent, model, status, day or `label:NAME`.
CREATE TABLE pattern_slices (
    scope       text COLLATE "C" NOT NULL,
    dimension   text COLLATE "C" NOT NULL,
    pattern     text COLLATE "C" NOT NULL,
    value       text COLLATE "C" NOT NULL,
    runs        bigint NOT NULL,
    occurrences bigint NOT NULL,
    wasted_ms   bigint NOT NULL,
    PRIMARY KEY (scope, pattern, dimension, value)
) WITH (fillfactor = 85);

CREATE TABLE pattern_runs (
    scope    text COLLATE "C" NOT NULL,
    pattern  text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (scope, pattern, position)
);

-- The runs that failed at a task since it was last solved.
CREATE TABLE failed_attempts (
    scope    text COLLATE "C" NOT NULL,
    task     text COLLATE "C" NOT NULL, -- a digest of its name
    position bigint NOT NULL,
    PRIMARY KEY (scope, task, position)
);

-- The citations of each handoff that no outcome has named; 0 for one that was named before it came.
CREATE TABLE handoff_links (
    scope    text COLLATE "C" NOT NULL,
    handoff  text COLLATE "C" NOT NULL,
    unlinked bigint NOT NULL,
    PRIMARY KEY (scope, handoff)
);

CREATE TABLE tallies (
    scope   text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    tally   text NOT NULL,
    struck  bigint NOT NULL, -- a lesson's, with strikes that an avoided failure would clear
    PRIMARY KEY (scope, subject)
) WITH (fillfactor = 85);
CREATE INDEX tallies_struck ON tallies (scope, subject) WHERE struck = 1;

CREATE TABLE conversation_strikes (
    scope        text COLLATE "C" NOT NULL,
    subject      text COLLATE "C" NOT NULL,
    conversation text COLLATE "C" NOT NULL,
    round        bigint NOT NULL,
    PRIMARY KEY (scope, subject, conversation)
);

CREATE TABLE items (
    scope           text COLLATE "C" NOT NULL,
    id              text COLLATE "C" NOT NULL,
    subject         text COLLATE "C" NOT NULL,
    kind            text NOT NULL,
    state           text NOT NULL,
    count           bigint NOT NULL,
    opened_position bigint NOT NULL,
    item            text NOT NULL,
    PRIMARY KEY (id, scope)
) WITH (fillfactor = 85);
CREATE INDEX items_by_state ON items (scope, state, kind);

-- What the world is told: each change of an item's state, and each reject. Rows stay, as the feed.
CREATE TABLE outbox (
    channel text COLLATE "C" NOT NULL,
    scope   text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    key     text COLLATE "C" NOT NULL,
    payload text NOT NULL,
    trace   text,
    made_ms bigint NOT NULL, -- when its cause was received
    due     bigint NOT NULL DEFAULT 1, -- how often it must reach its topic
    sent    bigint NOT NULL DEFAULT 0,
    echoed  bigint NOT NULL DEFAULT 0, -- it was read back from the topic
    PRIMARY KEY (channel, scope, version, key)
);
CREATE INDEX outbox_by_key ON outbox (key, scope, version);
CREATE INDEX outbox_unsent ON outbox (channel, scope, version) WHERE sent < due;

-- Kafka -------------------------------------------------------------------------------------

CREATE TABLE cursors (
    topic       text COLLATE "C" NOT NULL,
    partition   bigint NOT NULL,
    next_offset bigint NOT NULL,
    -- These tell the log that was read from another that reuses its offsets.
    log_id      text NOT NULL,
    last_offset bigint,
    last_digest bytea,
    PRIMARY KEY (topic, partition)
);

-- Ranges that Kafka dropped before they were read, and who accepted that.
CREATE TABLE losses (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    topic       text NOT NULL,
    partition   bigint NOT NULL,
    description text NOT NULL,
    accepted_by text NOT NULL,
    reason      text NOT NULL,
    accepted_ms bigint NOT NULL
);

-- The episode guard. No part of the ledger: a row is deleted a day after its last change. --

CREATE TABLE episodes (
    scope      text COLLATE "C" NOT NULL,
    id         text COLLATE "C" NOT NULL,
    state      text COLLATE "C" NOT NULL,
    expires_ms bigint NOT NULL,
    PRIMARY KEY (id, scope)
);
CREATE INDEX episodes_by_expiry ON episodes (expires_ms);

-- Access and webhooks -----------------------------------------------------------------------

CREATE TABLE tokens (
    digest     bytea PRIMARY KEY, -- of the secret
    name       text COLLATE "C" NOT NULL,
    role       text COLLATE "C" NOT NULL,
    scopes     text COLLATE "C" NOT NULL, -- a JSON list; empty for all
    created_ms bigint NOT NULL,
    revoked_ms bigint
);
CREATE UNIQUE INDEX tokens_in_use ON tokens (name) WHERE revoked_ms IS NULL;

-- Browsers' sessions, and links that work once.
CREATE TABLE sign_ins (
    digest     bytea PRIMARY KEY,
    token      bytea NOT NULL,
    is_link    bigint NOT NULL,
    expires_ms bigint NOT NULL
);

CREATE TABLE webhooks (
    target text COLLATE "C" PRIMARY KEY -- a digest of the URL
);

CREATE TABLE webhook_cursors (
    target  text COLLATE "C" NOT NULL,
    scope   text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    item    text COLLATE "C" NOT NULL,
    horizon bigint NOT NULL, -- changes up to here are from before the webhook was set up
    PRIMARY KEY (target, scope)
);

-- For analysts: docs/analytics.md. Columns may be added, and none is renamed or removed. ----

-- When an event happened or, if it does not say, when it came. PostgreSQL calls the year 0000 1 BC.
CREATE FUNCTION thrice_time(event jsonb, received_ms bigint) RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(
    regexp_replace(event ->> 'at', '^0000(.*)', '0001\1 BC')::timestamptz,
    to_timestamp(received_ms / 1000.0));

CREATE VIEW runs AS
SELECT scope, position, id AS outcome, thrice_time(findings::jsonb, received_ms) AS at,
       to_char(thrice_time(findings::jsonb, received_ms) AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS day,
       findings::jsonb ->> 'task' AS task, findings::jsonb ->> 'conversation' AS conversation,
       findings::jsonb ->> 'agent' AS agent, findings::jsonb ->> 'model' AS model, coalesce(findings::jsonb -> 'labels', '{}') AS labels,
       findings::jsonb ->> 'status' AS status, findings::jsonb ->> 'derived' AS derived, findings::jsonb -> 'phenotypes' AS phenotypes,
       (findings::jsonb ->> 'steps')::bigint AS steps, jsonb_array_length(findings::jsonb -> 'failures')::bigint AS failures, findings::jsonb ->> 'handoff' AS handoff
FROM ledger WHERE type = 'outcome';

CREATE VIEW failures AS
SELECT scope, position, l.id AS outcome, thrice_time(findings::jsonb, received_ms) AS at,
       to_char(thrice_time(findings::jsonb, received_ms) AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS day,
       findings::jsonb ->> 'task' AS task, findings::jsonb ->> 'agent' AS agent, findings::jsonb ->> 'model' AS model, findings::jsonb ->> 'status' AS status,
       f.value ->> 'item' AS item, f.value ->> 'pattern' AS pattern, f.value ->> 'template' AS template,
       f.value ->> 'match' AS match_result, f.value ->> 'lesson' AS lesson,
       coalesce((f.value ->> 'recovered')::boolean, false)::int::bigint AS recovered, coalesce((f.value ->> 'routine')::boolean, false)::int::bigint AS routine,
       coalesce((f.value ->> 'wasted_ms')::bigint, 0) AS wasted_ms
FROM ledger l, jsonb_array_elements(findings::jsonb -> 'failures') f WHERE l.type = 'outcome';

CREATE VIEW patterns AS
SELECT scope, pattern, template, runs, occurrences, recovered, wasted_ms,
       to_timestamp(first_seen_ms / 1000.0) AS first_seen, to_timestamp(last_seen_ms / 1000.0) AS last_seen
FROM pattern_totals;

CREATE VIEW patterns_by_day AS
SELECT s.scope, s.value AS day, s.pattern, t.template, s.runs, s.occurrences, s.wasted_ms
FROM pattern_slices s JOIN pattern_totals t ON t.scope = s.scope AND t.pattern = s.pattern
WHERE s.dimension = 'day';

CREATE VIEW lesson_record AS
SELECT t.scope, t.lesson, t.revision,
       (t.revision = (SELECT max(revision) FROM revision_totals WHERE scope = t.scope AND lesson = t.lesson))::int::bigint AS is_head,
       coalesce((l.event::jsonb -> 'lesson' ->> 'retired')::boolean, false)::int::bigint AS retired,
       thrice_time(coalesce(l.event, l.findings)::jsonb, received_ms) AS published_at,
       l.event::jsonb ->> 'reviewer' AS reviewer, l.event::jsonb -> 'lesson' ->> 'title' AS title, l.event::jsonb -> 'lesson' ->> 'advice' AS advice,
       t.selected, t.recurred, t.avoided, t.unknown, t.missed, t.withheld, t.streak,
       t.shown_tasks, t.shown_hit, t.withheld_tasks, t.withheld_hit
FROM revision_totals t
JOIN revisions r ON r.scope = t.scope AND r.lesson = t.lesson AND r.revision = t.revision
JOIN ledger l ON l.scope = r.scope AND l.position = r.position;

CREATE VIEW review_items AS
SELECT i.scope, i.id AS item, i.kind, i.state, i.subject, i.item::jsonb ->> 'title' AS title, i.count AS strikes,
       coalesce((i.item::jsonb ->> 'regression')::boolean, false)::int::bigint AS regression, i.item::jsonb ->> 'opened_by' AS opened_by,
       (SELECT thrice_time(coalesce(l.event, l.findings)::jsonb, received_ms)
        FROM ledger l WHERE l.scope = i.scope AND l.position = i.opened_position) AS opened_at,
       (SELECT thrice_time(coalesce(l.event, l.findings)::jsonb, received_ms)
        FROM ledger l WHERE l.scope = i.scope AND l.id = i.item::jsonb ->> 'ended_by') AS ended_at,
       i.item::jsonb ->> 'reviewer' AS reviewer, i.item::jsonb ->> 'reason' AS reason
FROM items i;

CREATE VIEW coverage AS
SELECT h.scope,
       coalesce((t.counters::json ->> 'outcomes')::bigint, 0) AS outcomes,
       coalesce((t.counters::json ->> 'unverified')::bigint, 0) AS unverified,
       coalesce((t.counters::json ->> 'unresolved_evidence')::bigint, 0) AS unresolved_evidence,
       coalesce((t.counters::json ->> 'unresolved_handoff')::bigint, 0) AS unresolved_handoff,
       coalesce((t.counters::json ->> 'unresolved_citation')::bigint, 0) AS unresolved_citation,
       coalesce((t.counters::json ->> 'unlinked_citations')::bigint, 0) AS unlinked_citations,
       (SELECT count(*) FROM rejects r WHERE r.scope = h.scope AND r.settled = 0) AS rejects,
       h.position - coalesce((SELECT position FROM projected p WHERE p.scope = h.scope), 0) AS unprojected
FROM heads h LEFT JOIN scope_totals t ON t.scope = h.scope;
