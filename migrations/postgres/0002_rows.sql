-- Runs as rows, written by the projector ----------------------------------------------------

-- The runs that share a status, an agent, a model and labels, and are alike in being explained.
-- Rows are keyed by their segment, so that those which a filter keeps lie together.
CREATE TABLE segments (
    scope  text COLLATE "C" NOT NULL,
    id     bigint NOT NULL, -- the position of the entry that first had it
    digest text COLLATE "C" NOT NULL, -- of the five columns below
    status text COLLATE "C" NOT NULL,
    agent  text COLLATE "C",
    model  text COLLATE "C",
    labels text NOT NULL, -- a JSON object
    unexplained bigint NOT NULL,
    PRIMARY KEY (scope, id)
);
CREATE UNIQUE INDEX segments_by_digest ON segments (digest, scope);
CREATE INDEX segments_by_agent ON segments (scope, agent) WHERE agent IS NOT NULL;
CREATE INDEX segments_by_model ON segments (scope, model) WHERE model IS NOT NULL;

CREATE TABLE segment_labels (
    scope   text COLLATE "C" NOT NULL,
    name    text COLLATE "C" NOT NULL,
    value   text COLLATE "C" NOT NULL,
    segment bigint NOT NULL,
    PRIMARY KEY (scope, name, value, segment)
);

CREATE TABLE run_rows (
    scope               text COLLATE "C" NOT NULL,
    segment             bigint NOT NULL,
    at_ms               bigint NOT NULL, -- its own time if that is plausible, or else its receipt
    position            bigint NOT NULL,
    derived             text COLLATE "C" NOT NULL,
    phenotypes          bigint NOT NULL, -- one bit each
    steps               bigint NOT NULL,
    failures            bigint NOT NULL,
    wasted_ms           bigint NOT NULL,
    recurred            bigint NOT NULL,
    avoided             bigint NOT NULL,
    unverified          bigint NOT NULL,
    unresolved_evidence bigint NOT NULL,
    unresolved_handoff  bigint NOT NULL,
    wasted_steps        bigint NOT NULL,
    wasted_tokens       bigint NOT NULL,
    wasted_nano_usd     bigint NOT NULL, -- in billionths of a dollar
    input_tokens        bigint NOT NULL,
    output_tokens       bigint NOT NULL,
    cached_tokens       bigint NOT NULL,
    cost_nano_usd       bigint NOT NULL,
    priced_runs         bigint NOT NULL,
    conversation        text COLLATE "C", -- a digest of its name
    PRIMARY KEY (scope, segment, at_ms, position)
);
-- Only a query that says `at_ms + 0` can use it, so no planner takes it for a segment's range.
CREATE INDEX run_rows_by_time ON run_rows (scope, (at_ms + 0), position);

CREATE TABLE failure_rows (
    scope      text COLLATE "C" NOT NULL,
    segment    bigint NOT NULL,
    at_ms      bigint NOT NULL,
    position   bigint NOT NULL,
    ordinal    bigint NOT NULL, -- among its run's failures
    pattern    text COLLATE "C", -- null if it retells another failure
    cue        text COLLATE "C",
    is_first   bigint NOT NULL, -- of its run's failures with this pattern
    recovered  bigint NOT NULL,
    wasted_ms  bigint NOT NULL,
    phenotypes bigint NOT NULL, -- its run's
    wasted_steps    bigint NOT NULL,
    wasted_tokens   bigint NOT NULL,
    wasted_nano_usd bigint NOT NULL,
    conversation    text COLLATE "C", -- its run's
    family          text COLLATE "C", -- its template, on the first of its run's failures in the family
    family_id       text COLLATE "C", -- on the same row
    PRIMARY KEY (scope, segment, at_ms, position, ordinal)
);
CREATE INDEX failure_rows_by_pattern ON failure_rows (scope, pattern, at_ms, position);

-- What one run shows of one revision.
CREATE TABLE verdict_rows (
    scope    text COLLATE "C" NOT NULL,
    segment  bigint NOT NULL,
    at_ms    bigint NOT NULL,
    position bigint NOT NULL,
    lesson   text COLLATE "C" NOT NULL,
    revision bigint NOT NULL,
    marks    bigint NOT NULL, -- one bit each for selected, recurred and so on
    task     text COLLATE "C", -- a digest of its name, under a holdout
    PRIMARY KEY (scope, segment, at_ms, position, lesson, revision)
);
CREATE INDEX verdict_rows_by_lesson ON verdict_rows (scope, lesson, at_ms, position);

-- Retention finds evidence here, and the updates that it would not find by their run.
CREATE TABLE evidence_rows (
    scope    text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (scope, position)
);

-- How many runs tried each work. `pattern_slices` has those that failed at it, under `work`.
CREATE TABLE work_totals (
    scope text COLLATE "C" NOT NULL,
    work  text COLLATE "C" NOT NULL, -- a digest of its name
    runs  bigint NOT NULL,
    PRIMARY KEY (scope, work)
) WITH (fillfactor = 85);
CREATE INDEX work_totals_common ON work_totals (scope, runs) WHERE runs >= 3;

DROP TABLE pattern_runs;

ALTER TABLE pattern_totals ADD COLUMN wasted_steps bigint NOT NULL DEFAULT 0;
ALTER TABLE pattern_totals ADD COLUMN wasted_tokens bigint NOT NULL DEFAULT 0;
ALTER TABLE pattern_totals ADD COLUMN wasted_nano_usd bigint NOT NULL DEFAULT 0;
ALTER TABLE pattern_slices ADD COLUMN wasted_steps bigint NOT NULL DEFAULT 0;
ALTER TABLE pattern_slices ADD COLUMN wasted_tokens bigint NOT NULL DEFAULT 0;
ALTER TABLE pattern_slices ADD COLUMN wasted_nano_usd bigint NOT NULL DEFAULT 0;

-- Written by the recorder: the live lessons under their triggers, under `always`, and under what
-- their examples may have in common with another error.
CREATE TABLE live_triggers (
    scope    text COLLATE "C" NOT NULL,
    key      text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    work     text COLLATE "C", -- as `work_totals` names it
    PRIMARY KEY (scope, key, position)
);
CREATE INDEX live_triggers_by_position ON live_triggers (scope, position);
CREATE INDEX live_triggers_by_work ON live_triggers (scope, work) WHERE work IS NOT NULL;

-- A brief then reads a stem's lessons from the index alone.
ALTER TABLE live_words DROP CONSTRAINT live_words_pkey,
    ADD PRIMARY KEY (scope, stem, position) INCLUDE (weight, strength);

-- Live traces, written by the gateways ------------------------------------------------------

-- The spans of one trace that came in one request, until the trace ends.
CREATE TABLE waiting_spans (
    id          bigint GENERATED ALWAYS AS IDENTITY,
    scope       text COLLATE "C" NOT NULL,
    trace       text COLLATE "C" NOT NULL,
    received_ms bigint NOT NULL,
    expires_ms  bigint NOT NULL, -- when the trace ends without a root, unless more comes
    has_root    bigint NOT NULL,
    span_count  bigint NOT NULL,
    bytes       bigint NOT NULL, -- as counted against the limit
    spans       text NOT NULL,
    PRIMARY KEY (id, scope)
);
CREATE INDEX waiting_spans_by_trace ON waiting_spans (scope, trace, received_ms, expires_ms, has_root, span_count, bytes);

-- Corrections, written by the recorder ------------------------------------------------------

-- The entries that change a run: amendments, feedback and regroupings.
CREATE TABLE run_updates (
    scope    text COLLATE "C" NOT NULL,
    run      text COLLATE "C" NOT NULL, -- its outcome's id
    position bigint NOT NULL,
    type     text COLLATE "C" NOT NULL,
    waiting  bigint NOT NULL, -- the outcome has yet to come
    PRIMARY KEY (run, scope, position)
);
CREATE INDEX run_updates_waiting ON run_updates (scope) WHERE waiting = 1;

-- The entries that change a scope's grouping.
CREATE TABLE grouping_entries (
    scope    text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (scope, position)
);

-- What each scope's policy masks, as JSON. It follows from the ledger, and the recorder writes it.
CREATE TABLE scope_masks (
    scope text COLLATE "C" PRIMARY KEY,
    masks text NOT NULL
);

-- The first proposal of each lesson.
CREATE TABLE proposals (
    scope   text COLLATE "C" NOT NULL,
    content text COLLATE "C" NOT NULL, -- a digest of the lesson
    id      text COLLATE "C" NOT NULL,
    PRIMARY KEY (scope, content)
);

-- Of the latest decision on the item; 0 if release 0.1.0 recorded that.
ALTER TABLE decided_items ADD COLUMN position bigint NOT NULL DEFAULT 0;

-- A reject is corrected once its id is recorded later, and not just from further down the same batch.
ALTER TABLE rejects ADD COLUMN event_id text COLLATE "C";
ALTER TABLE rejects ADD COLUMN head bigint NOT NULL DEFAULT 0;
UPDATE rejects SET event_id = substring(body FROM '"id":"([^"\\]*)"') WHERE reason <> 'conflict';
CREATE VIEW open_rejects AS
SELECT * FROM rejects r WHERE settled = 0
  AND NOT EXISTS (SELECT 1 FROM ledger l WHERE l.id = r.event_id AND l.scope = r.scope AND l.position > r.head
                    AND l.received_ms <> r.received_ms);

-- How far each scope's past follows its rules and its grouping. To lose a row only repeats work.
CREATE TABLE regroup_progress (
    scope         text COLLATE "C" NOT NULL,
    rules_version bigint NOT NULL,
    upgraded_to   bigint NOT NULL, -- the runs up to here follow those rules
    grouping_at   bigint NOT NULL, -- all runs follow the grouping up to here
    pass          text COLLATE "C", -- the pass under way
    position      bigint NOT NULL, -- how far that has read
    changed       bigint NOT NULL, -- and how many runs it has changed
    PRIMARY KEY (scope)
);

-- Corrections, written by the projector -----------------------------------------------------

-- Each run's strike against each subject, so that a correction can take it back.
CREATE TABLE strikes (
    scope        text COLLATE "C" NOT NULL,
    subject      text COLLATE "C" NOT NULL,
    position     bigint NOT NULL, -- the run's
    outcome      text COLLATE "C" NOT NULL,
    item         text COLLATE "C" NOT NULL,
    conversation text COLLATE "C",
    round        bigint NOT NULL, -- -1 if it did not count
    withdrawn    bigint, -- the entry at which the run ceased to have the failure
    variant      text COLLATE "C", -- against a family: the pattern that the run had
    PRIMARY KEY (scope, subject, position)
);

ALTER TABLE tallies ADD COLUMN moved bigint NOT NULL DEFAULT 0; -- it waits for a recount
CREATE INDEX tallies_moved ON tallies (scope) WHERE moved = 1;

-- Where a pattern's failures last went, so that its id keeps resolving once it has none.
CREATE TABLE pattern_successors (
    scope     text COLLATE "C" NOT NULL,
    pattern   text COLLATE "C" NOT NULL,
    successor text COLLATE "C" NOT NULL,
    PRIMARY KEY (scope, pattern)
);

-- The runs that solved a task or failed at it.
CREATE TABLE attempts (
    scope    text COLLATE "C" NOT NULL,
    task     text COLLATE "C" NOT NULL, -- a digest of its name
    solved   bigint NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (scope, task, solved, position)
);

DROP TABLE failed_attempts;

-- Each scope is projected again from its findings, which fills the rows. The projector clears
-- the old figures as it begins. One of an older release names no version, and so commits nothing.
ALTER TABLE projected ADD COLUMN version bigint NOT NULL DEFAULT 2;
ALTER TABLE projected ALTER COLUMN version DROP DEFAULT;
ALTER TABLE projected ADD COLUMN threshold bigint; -- the policy up to `position`, if there is one
UPDATE projected SET position = 0;

-- Ownership, written by the projector -------------------------------------------------------

ALTER TABLE projected ADD COLUMN assignment_rules text NOT NULL DEFAULT '[]'; -- as JSON

ALTER TABLE items ADD COLUMN assignee text COLLATE "C" NOT NULL DEFAULT ''; -- empty for nobody
CREATE INDEX items_by_subject ON items (scope, subject);

-- The entries in an item's history, beside those that opened and ended it.
CREATE TABLE item_history (
    scope      text COLLATE "C" NOT NULL,
    about      text COLLATE "C" NOT NULL, -- an item's id or, for a mute, a subject
    position   bigint NOT NULL,
    opened_for text, -- the assignee, if the entry opened the item with one
    PRIMARY KEY (scope, about, position)
);

-- Alerts ------------------------------------------------------------------------------------

-- The state of the rule for jumps, written by the projector.
CREATE TABLE run_counters (
    scope text COLLATE "C" PRIMARY KEY,
    state text NOT NULL
);

CREATE TABLE pattern_rates (
    scope   text COLLATE "C" NOT NULL,
    pattern text COLLATE "C" NOT NULL,
    state   text NOT NULL,
    PRIMARY KEY (scope, pattern)
);

-- Like the outbox, it outlasts a rebuild.
CREATE TABLE alerts (
    id       text COLLATE "C" NOT NULL,
    scope    text COLLATE "C" NOT NULL,
    kind     text COLLATE "C" NOT NULL,
    made_ms  bigint NOT NULL,
    position bigint, -- of the entry by which it was raised; null for a digest
    alert    text NOT NULL,
    PRIMARY KEY (id, scope)
);
CREATE INDEX alerts_by_scope ON alerts (scope, made_ms);
CREATE INDEX alerts_by_time ON alerts (made_ms);

CREATE TABLE alert_subscriptions (
    target   text COLLATE "C" NOT NULL, -- as in webhooks
    kind     text COLLATE "C" NOT NULL,
    since_ms bigint NOT NULL,
    PRIMARY KEY (target, kind)
);

CREATE TABLE alert_deliveries (
    target text COLLATE "C" NOT NULL,
    alert  text COLLATE "C" NOT NULL,
    scope  text COLLATE "C" NOT NULL,
    PRIMARY KEY (target, alert, scope)
);

-- Until then a sender has the endpoint to itself, or the endpoint has asked for a rest.
CREATE TABLE webhook_leases (
    target   text COLLATE "C" PRIMARY KEY,
    until_ms bigint NOT NULL
);

-- Erasing findings --------------------------------------------------------------------------

-- The findings of an erased run may change, from version 2 of the rules on. `verify` checks that
-- they still give the same hash.
CREATE FUNCTION refuse_unless_run_erased() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    run_id text COLLATE "C" := OLD.id;
BEGIN
    IF OLD.type <> 'outcome' THEN
        run_id := CAST(OLD.findings AS json) ->> 'outcome';
    END IF;
    IF OLD.rules_version < 2 OR NOT EXISTS (
        SELECT FROM erasures e WHERE e.scope = OLD.scope AND e.position =
            (SELECT o.position FROM ledger o WHERE o.id = run_id AND o.scope = OLD.scope AND o.type = 'outcome')
    ) THEN
        RAISE EXCEPTION 'the ledger is append-only';
    END IF;
    RETURN NEW;
END $$;
DROP TRIGGER ledger_append_only ON ledger;
CREATE TRIGGER ledger_append_only
BEFORE UPDATE OF scope, position, id, type, digest, sent_digest, event, rules_version, hash, received_ms, trace
    OR DELETE OR TRUNCATE ON ledger
FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER ledger_erased_only BEFORE UPDATE OF findings ON ledger
FOR EACH ROW EXECUTE FUNCTION refuse_unless_run_erased();

-- For analysts ------------------------------------------------------------------------------

-- A time more than a day after its receipt counts as the receipt.
CREATE OR REPLACE FUNCTION thrice_time(event jsonb, received_ms bigint) RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE
    WHEN regexp_replace(event ->> 'at', '^0000(.*)', '0001\1 BC')::timestamptz <= to_timestamp((received_ms + 86400000) / 1000.0)
    THEN regexp_replace(event ->> 'at', '^0000(.*)', '0001\1 BC')::timestamptz
    ELSE to_timestamp(received_ms / 1000.0) END;

-- Each run with its latest findings.
CREATE VIEW current_runs AS
SELECT scope, position, id, findings,
       CASE WHEN findings ->> 'at' IS NOT NULL AND thrice_time(findings, found_ms) <> to_timestamp(found_ms / 1000.0)
            THEN thrice_time(findings, found_ms) ELSE thrice_time(findings, received_ms) END AS at
FROM (SELECT o.scope, o.position, o.id, o.received_ms, coalesce(u.received_ms, o.received_ms) AS found_ms,
             coalesce(u.findings::jsonb -> 'run' -> 'findings', o.findings::jsonb) AS findings
      FROM ledger o LEFT JOIN ledger u ON u.scope = o.scope AND u.position =
           (SELECT max(position) FROM run_updates WHERE run = o.id AND scope = o.scope AND position > o.position)
      WHERE o.type = 'outcome') r;

CREATE OR REPLACE VIEW runs AS
SELECT scope, position, id AS outcome, l.at AS at,
       to_char(l.at AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS day,
       findings ->> 'task' AS task, findings ->> 'conversation' AS conversation,
       findings ->> 'agent' AS agent, findings ->> 'model' AS model, coalesce(findings -> 'labels', '{}') AS labels,
       findings ->> 'status' AS status, findings ->> 'derived' AS derived, findings -> 'phenotypes' AS phenotypes,
       (findings ->> 'steps')::bigint AS steps,
       (SELECT count(*) FROM jsonb_array_elements(findings -> 'failures') f
        WHERE coalesce(f.value ->> 'sort', '') NOT IN ('limit', 'crash', 'refusal', 'loop', 'correction')) AS failures,
       findings ->> 'handoff' AS handoff,
       findings ->> 'claimed' AS claimed_status,
       (findings -> 'usage' ->> 'input_tokens')::bigint AS input_tokens, (findings -> 'usage' ->> 'output_tokens')::bigint AS output_tokens,
       (findings -> 'usage' ->> 'cached_tokens')::bigint AS cached_tokens, (findings -> 'usage' ->> 'cost_usd')::double precision AS cost_usd
FROM current_runs l;

CREATE OR REPLACE VIEW failures AS
SELECT scope, position, l.id AS outcome, l.at AS at,
       to_char(l.at AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS day,
       findings ->> 'task' AS task, findings ->> 'agent' AS agent, findings ->> 'model' AS model, findings ->> 'status' AS status,
       f.value ->> 'item' AS item, f.value ->> 'pattern' AS pattern, f.value ->> 'template' AS template,
       f.value ->> 'match' AS match_result, f.value ->> 'lesson' AS lesson,
       coalesce((f.value ->> 'recovered')::boolean, false)::int::bigint AS recovered, coalesce((f.value ->> 'routine')::boolean, false)::int::bigint AS routine,
       coalesce((f.value ->> 'wasted_ms')::bigint, 0) AS wasted_ms,
       coalesce(f.value -> 'fingerprint' ->> 'id', f.value ->> 'pattern') AS fingerprint,
       coalesce(f.value ->> 'sort', 'error') AS sort, f.value ->> 'family' AS family,
       CASE WHEN f.value ->> 'item' LIKE 'step:%' THEN 1 ELSE 0 END + coalesce((f.value ->> 'detour_steps')::bigint, 0) AS wasted_steps,
       coalesce((f.value ->> 'wasted_tokens')::bigint, 0) AS wasted_tokens, coalesce((f.value ->> 'wasted_usd')::double precision, 0) AS wasted_usd
FROM current_runs l, jsonb_array_elements(findings -> 'failures') f
WHERE coalesce(f.value ->> 'sort', '') NOT IN ('limit', 'crash', 'refusal', 'loop', 'correction');

CREATE VIEW other_trouble AS
SELECT scope, position, l.id AS outcome, l.at AS at, f.value ->> 'sort' AS sort,
       f.value ->> 'item' AS item, f.value ->> 'pattern' AS pattern, f.value ->> 'template' AS template
FROM current_runs l, jsonb_array_elements(findings -> 'failures') f
WHERE f.value ->> 'sort' IN ('limit', 'crash', 'refusal', 'loop', 'correction');

CREATE OR REPLACE VIEW coverage AS
SELECT h.scope,
       coalesce((t.counters::json ->> 'outcomes')::bigint, 0) AS outcomes,
       coalesce((t.counters::json ->> 'unverified')::bigint, 0) AS unverified,
       coalesce((t.counters::json ->> 'unresolved_evidence')::bigint, 0) AS unresolved_evidence,
       coalesce((t.counters::json ->> 'unresolved_handoff')::bigint, 0) AS unresolved_handoff,
       coalesce((t.counters::json ->> 'unresolved_citation')::bigint, 0) AS unresolved_citation,
       coalesce((t.counters::json ->> 'unlinked_citations')::bigint, 0) AS unlinked_citations,
       (SELECT count(*) FROM open_rejects r WHERE r.scope = h.scope) AS rejects,
       h.position - coalesce((SELECT position FROM projected p WHERE p.scope = h.scope), 0) AS unprojected
FROM heads h LEFT JOIN scope_totals t ON t.scope = h.scope;

CREATE OR REPLACE VIEW patterns AS
SELECT scope, pattern, template, runs, occurrences, recovered, wasted_ms,
       to_timestamp(first_seen_ms / 1000.0) AS first_seen, to_timestamp(last_seen_ms / 1000.0) AS last_seen,
       wasted_steps, wasted_tokens, CAST(wasted_nano_usd AS double precision) / 1e9 AS wasted_usd
FROM pattern_totals;

-- Those who sign in through an OpenID provider. The chain holds only `id`, so a row can be deleted.
CREATE TABLE people (
    id         text COLLATE "C" PRIMARY KEY,
    subject    bytea NOT NULL UNIQUE, -- a digest of the issuer and its `sub`
    name       text COLLATE "C" NOT NULL,
    roles      text COLLATE "C" NOT NULL, -- a JSON list
    checked_ms bigint NOT NULL
);

CREATE TABLE person_sessions (
    digest          bytea PRIMARY KEY, -- of the cookie
    person          text COLLATE "C" NOT NULL,
    refresh_token   text COLLATE "C", -- encrypted with a key that only the cookie gives
    checked_ms      bigint NOT NULL,
    locked_until_ms bigint NOT NULL,
    expires_ms      bigint NOT NULL
);

CREATE VIEW feedback AS
SELECT scope, position, l.id AS outcome, l.at AS at, to_char(l.at AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS day,
       f.value ->> 'id' AS feedback, f.value ->> 'name' AS name, f.value ->> 'source' AS source,
       (f.value ->> 'passed')::boolean::int::bigint AS passed, (f.value ->> 'score')::double precision AS score,
       f.value ->> 'category' AS category, (f.value ->> 'step')::bigint AS step
FROM current_runs l, jsonb_array_elements(findings -> 'feedback') f;

CREATE VIEW cost AS
SELECT r.scope, to_char(to_timestamp(r.at_ms / 1000.0) AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS day, s.agent, s.model,
       count(*) AS runs, CAST(sum(r.priced_runs) AS BIGINT) AS priced_runs,
       CASE WHEN sum(r.priced_runs) > 0 THEN CAST(sum(r.cost_nano_usd) AS double precision) / 1e9 END AS cost_usd,
       CAST(nullif(sum(r.input_tokens), 0) AS BIGINT) AS input_tokens, CAST(nullif(sum(r.output_tokens), 0) AS BIGINT) AS output_tokens,
       CAST(nullif(sum(r.cached_tokens), 0) AS BIGINT) AS cached_tokens, CAST(sum(r.wasted_steps) AS BIGINT) AS wasted_steps,
       CAST(sum(r.wasted_tokens) AS BIGINT) AS wasted_tokens, CAST(sum(r.wasted_nano_usd) AS double precision) / 1e9 AS wasted_usd
FROM run_rows r JOIN segments s ON s.scope = r.scope AND s.id = r.segment
GROUP BY 1, 2, 3, 4;

-- Partitions of bodies ----------------------------------------------------------------------

-- Long texts are compressed several times as fast as by default, where the server has the library.
DO $$ BEGIN
    ALTER TABLE bodies ALTER COLUMN event SET COMPRESSION lz4;
    ALTER TABLE ledger ALTER COLUMN findings SET COMPRESSION lz4;
    ALTER TABLE tallies ALTER COLUMN tally SET COMPRESSION lz4;
    ALTER TABLE items ALTER COLUMN item SET COMPRESSION lz4;
    ALTER TABLE outbox ALTER COLUMN payload SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END $$;

-- The default of `opened_ms` sends every new body to the newest partition, whatever its time of
-- receipt. Ranges of time would need partitions made ahead, and a scan under lock to close one.
ALTER TABLE bodies RENAME TO bodies_0;
ALTER INDEX bodies_pkey RENAME TO bodies_0_pkey;
ALTER TABLE bodies_0 ADD COLUMN opened_ms bigint NOT NULL DEFAULT 0;
ALTER TABLE bodies_0 ADD CONSTRAINT is_first CHECK (opened_ms = 0) NOT VALID;
DROP TRIGGER bodies_erased_only ON bodies_0;
DROP FUNCTION refuse_unless_erased;
CREATE TABLE bodies (LIKE bodies_0 INCLUDING DEFAULTS INCLUDING STORAGE INCLUDING COMPRESSION)
PARTITION BY LIST (opened_ms);
-- As the default it needs no scan. `is_first` is checked later, beside the writers.
ALTER TABLE bodies ATTACH PARTITION bodies_0 DEFAULT;

CREATE VIEW bodies_partitions AS
SELECT CAST(substring(c.relname FROM '[0-9]+$') AS bigint) AS opened_ms, CAST(c.oid AS regclass) AS name
FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid WHERE i.inhparent = 'bodies'::regclass;

-- A body that moves to another partition is deleted from its own.
CREATE FUNCTION refuse_unless_erased_or_moved() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM erasures e WHERE e.scope = OLD.scope AND e.position = OLD.position) THEN
        RETURN NULL;
    END IF;
    IF EXISTS (SELECT FROM bodies b WHERE b.received_ms = OLD.received_ms AND b.scope = OLD.scope
                 AND b.position = OLD.position AND b.event = OLD.event) THEN
        RETURN NULL;
    END IF;
    RAISE EXCEPTION 'the ledger is append-only';
END $$;
CREATE TRIGGER bodies_erased_only AFTER DELETE ON bodies
FOR EACH ROW EXECUTE FUNCTION refuse_unless_erased_or_moved();
CREATE TRIGGER bodies_append_only BEFORE UPDATE OF received_ms, scope, position, event OR TRUNCATE ON bodies
FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- Takes `bodies`, and `also` if it is given, from everyone until the commit. False if they stay in use.
CREATE FUNCTION lock_bodies(also regclass) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    began  timestamptz := clock_timestamp();
    tables text := concat_ws(', ', 'ONLY bodies', also);
BEGIN
    -- This makes autovacuum give way, and holds up no reader or writer.
    EXECUTE format('LOCK %s IN SHARE UPDATE EXCLUSIVE MODE', tables);
    -- Writers queue behind a waiting lock, and behind a caller that freezes with it.
    SET LOCAL lock_timeout = '500ms';
    SET LOCAL idle_in_transaction_session_timeout = '2s';
    WHILE clock_timestamp() < began + interval '5 seconds' LOOP
        PERFORM pg_stat_clear_snapshot();
        -- An older snapshot may still see rows in a partition that is empty by now.
        IF NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND usename = session_user
                         AND pid <> pg_backend_pid() AND backend_xmin IS NOT NULL AND xact_start < began) THEN
            BEGIN
                EXECUTE format('LOCK %s IN ACCESS EXCLUSIVE MODE', tables);
                RETURN true;
            EXCEPTION WHEN lock_not_available THEN
                PERFORM pg_sleep(1);
            END;
        END IF;
        PERFORM pg_sleep(0.02);
    END LOOP;
    RETURN false;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- False if the table stays in use, or if another caller has opened a later one.
CREATE FUNCTION open_bodies_partition(now_ms bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    opened text := 'bodies_' || now_ms;
BEGIN
    LOCK ONLY bodies IN SHARE UPDATE EXCLUSIVE MODE;
    IF EXISTS (SELECT FROM bodies_partitions WHERE opened_ms >= now_ms) THEN
        RETURN false;
    END IF;
    -- Or else the new partition would scan the default one under the lock.
    ALTER TABLE IF EXISTS bodies_0 VALIDATE CONSTRAINT is_first;
    IF NOT lock_bodies(to_regclass('bodies_0')) THEN
        RETURN false;
    END IF;
    EXECUTE format('CREATE TABLE %I PARTITION OF bodies (PRIMARY KEY (received_ms, scope, position)) FOR VALUES IN (%s)', opened, now_ms);
    EXECUTE format('CREATE TRIGGER bodies_append_only BEFORE UPDATE OR TRUNCATE ON %I FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()', opened);
    EXECUTE format('ALTER TABLE %I OWNER TO %s', opened, (SELECT relowner::regrole FROM pg_class WHERE oid = 'bodies'::regclass));
    EXECUTE format('ALTER TABLE ONLY bodies ALTER COLUMN opened_ms SET DEFAULT %s', now_ms);
    RETURN true;
END $$;

-- It refuses the newest, and one that holds a body. False if the table stays in use.
CREATE FUNCTION drop_bodies_partition(its_opened_ms bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    emptied regclass := 'bodies_' || its_opened_ms;
BEGIN
    IF NOT EXISTS (SELECT FROM bodies_partitions WHERE opened_ms > its_opened_ms)
        OR EXISTS (SELECT FROM bodies WHERE opened_ms = its_opened_ms) THEN
        RAISE EXCEPTION 'the ledger is append-only';
    END IF;
    IF NOT lock_bodies(emptied) THEN
        RETURN false;
    END IF;
    EXECUTE format('DROP TABLE %s', emptied);
    RETURN true;
END $$;
