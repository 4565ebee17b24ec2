-- mcp-durable, schema version {version}.
--
-- A task is one row, and everything that decides a transition is in that row, so one guarded UPDATE
-- is a complete compare-and-set. An unfinished task is in one of four places:
--
--   held      `node` is set: that node runs it and keeps a heartbeat in the nodes table.
--   ready     `ready_at` is set: from then on, a node of its service may take it.
--   parked    only `continuation` is set: the last answer makes it ready.
--   detached  none of them is set: it is finished from outside.
--
-- JSON is kept as bytea, so it comes back byte for byte in a database of any encoding.

DO $schema$ BEGIN
    -- IF NOT EXISTS would need the right to create schemas even when there is nothing to do.
    IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = '{schema_name}') THEN
        CREATE SCHEMA "{schema_name}";
    END IF;
END $schema$;

CREATE TABLE {.version} (version bigint PRIMARY KEY);
INSERT INTO {.version} VALUES ({version});

CREATE TABLE {tasks} (
    version bigint NOT NULL DEFAULT 1,
    -- A worker's write must name this. It rises whenever a claim ends with the task unfinished.
    attempt bigint NOT NULL DEFAULT 1,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    discard_after timestamptz NOT NULL,
    poll_interval_ms bigint NOT NULL,
    -- Null once finished, so `expires_at > now()` alone says that the task may still change.
    expires_at timestamptz,
    ttl_ms bigint,
    repeatable boolean NOT NULL,
    id text COLLATE "C" PRIMARY KEY,
    owner text COLLATE "C" NOT NULL,
    status text COLLATE "C" NOT NULL DEFAULT 'working',
    node text COLLATE "C",
    service text COLLATE "C" NOT NULL,
    tool text COLLATE "C" NOT NULL,
    call bytea NOT NULL,
    outcome bytea,
    message bytea,
    -- The holder's call that set the message, so that a delayed older one cannot replace it.
    message_call bigint,
    -- The node that watches the task, or '*' for several. Nobody is notified of an unwatched task.
    watcher text COLLATE "C",
    ready_at timestamptz,
    reruns bigint,
    -- Three parallel arrays. An empty answer is one not yet given.
    question_keys bytea[],
    questions bytea[],
    answers bytea[],
    exchange_bytes bigint,
    continuation bytea,
    trace bytea,
    -- A digest of the owner and the key.
    idempotency_key bytea
) WITH (autovacuum_vacuum_scale_factor = 0.05);

-- Compressing a large payload takes longer than writing it.
ALTER TABLE {tasks}
    ALTER call SET STORAGE EXTERNAL,
    ALTER outcome SET STORAGE EXTERNAL,
    ALTER message SET STORAGE EXTERNAL,
    ALTER questions SET STORAGE EXTERNAL,
    ALTER answers SET STORAGE EXTERNAL,
    ALTER continuation SET STORAGE EXTERNAL;

-- All partial: a held task that completes writes two index entries each time, not five.
CREATE INDEX {-held} ON {tasks} (node) WHERE node IS NOT NULL;
CREATE INDEX {-discard} ON {tasks} (discard_after) WHERE node IS NULL;
CREATE INDEX {-ready} ON {tasks} (service, ready_at) WHERE ready_at IS NOT NULL;
CREATE UNIQUE INDEX {-idempotency} ON {tasks} (idempotency_key) WHERE idempotency_key IS NOT NULL;

CREATE TABLE {.nodes} (
    id text COLLATE "C" PRIMARY KEY,
    service text COLLATE "C" NOT NULL,
    accepting boolean NOT NULL,
    lease interval NOT NULL,
    seen_at timestamptz NOT NULL,
    -- The start of the node's present unbroken run of heartbeats.
    since timestamptz NOT NULL
);

-- Each function below serves a batch. Its array arguments have one element per entry, sorted by task
-- id so that rows are always locked in the same order, and its first column is the entry's place.
-- An entry with no row was refused. They are functions because that gives them a fixed plan, which
-- Postgres keeps even behind a transaction pooler.
--
-- For a small batch the call costs as much as the work, so a node on a direct connection sends the
-- function's statement itself, with this in its WHERE clause. Being declared immutable, it runs while
-- the statement is planned, and its settings end with that transaction. Without it, a plan made
-- while the table was tiny would go on scanning the table after it had grown.
CREATE FUNCTION {.by_index}()
RETURNS boolean
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    PERFORM set_config(setting, 'off', true) FROM unnest(ARRAY['enable_seqscan', 'enable_bitmapscan', 'jit']) setting;
    RETURN true;
END $$;
