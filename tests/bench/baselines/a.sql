-- Baseline A: the statements that a McpEssentials.PostgreSQL task goes through, written anew.
-- `{s}` is the schema. Every statement commits by itself.

-- name: schema
CREATE TABLE {s}.a_tasks (
    id varchar(64) PRIMARY KEY, owner text NOT NULL, status text NOT NULL,
    created_at timestamptz NOT NULL, updated_at timestamptz NOT NULL, ttl_ms bigint,
    expires_at timestamptz, discard_after timestamptz, poll_interval_ms bigint, message text,
    result jsonb, error jsonb, questions jsonb, version bigint NOT NULL
);
CREATE INDEX ON {s}.a_tasks (owner);
CREATE INDEX ON {s}.a_tasks (discard_after);

-- name: seed
INSERT INTO {s}.a_tasks
SELECT md5(n::text), 'owner-' || n % 100, 'completed', now(), now(), 86400000, now() + interval '1 day',
    now() + interval '2 days', 1000, NULL, $2::text::jsonb, NULL, NULL, 2
FROM generate_series(1, $1::text::bigint) n;

-- name: create
INSERT INTO {s}.a_tasks VALUES ($1, $2, 'working', now(), now(), 86400000, now() + interval '1 day',
    now() + interval '2 days', 1000, NULL, NULL, NULL, NULL, 1);

-- name: select
SELECT status, result::text, questions::text, version::text, error::text, message, owner,
    created_at, updated_at, ttl_ms, expires_at, discard_after, poll_interval_ms
FROM {s}.a_tasks WHERE id = $1 AND owner = $2;

-- name: update
UPDATE {s}.a_tasks SET status = $3, updated_at = now(), ttl_ms = ttl_ms, expires_at = expires_at,
    discard_after = discard_after, poll_interval_ms = 1000, message = NULL,
    result = nullif($4::text, '')::jsonb, error = NULL, questions = nullif($5::text, '')::jsonb,
    version = version + 1
WHERE id = $1 AND version = $2::text::bigint RETURNING 1;

-- name: notify
SELECT pg_notify($1, $2);
