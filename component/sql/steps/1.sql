-- Step 1: tasks, nodes and the keys of handles.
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

CREATE TABLE {version} (version bigint PRIMARY KEY);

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
    -- Where the task may run.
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
    -- A digest of the key and of whose it is.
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

-- These are partial, so that a task has an entry in only those that concern it at the time.
CREATE INDEX {index held} ON {tasks} (node) WHERE node IS NOT NULL;
CREATE INDEX {index discard} ON {tasks} (discard_after) WHERE node IS NULL;
CREATE INDEX {index ready} ON {tasks} (service, ready_at) WHERE ready_at IS NOT NULL;
CREATE UNIQUE INDEX {index idempotency} ON {tasks} (idempotency_key) WHERE idempotency_key IS NOT NULL;

CREATE TABLE {nodes} (
    id text COLLATE "C" PRIMARY KEY,
    service text COLLATE "C" NOT NULL,
    accepting boolean NOT NULL,
    lease interval NOT NULL,
    seen_at timestamptz NOT NULL,
    -- The start of the node's present unbroken run of heartbeats.
    since timestamptz NOT NULL
);

-- The keys of handles. The highest generation mints; the others stay until `keep_until`.
CREATE TABLE {keys} (
    generation bigint PRIMARY KEY,
    secret bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    keep_until timestamptz NOT NULL DEFAULT now()
);

-- Single-use handles that have been redeemed.
CREATE TABLE {used} (
    id text COLLATE "C" PRIMARY KEY,
    -- Tells a retry of the first reading from a second one.
    reader bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX {index used_expiry} ON {used} (expires_at);
