-- Baseline B: the statements that a Talent.Mcp.Toolkit task goes through, written anew.
-- `{s}` is the schema. Asking and answering are transactions.

-- name: schema
CREATE TABLE {s}.b_tasks (
    id text PRIMARY KEY, status text NOT NULL, created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL, expires_at timestamptz, poll_interval_ms bigint, message text,
    result jsonb, error jsonb
);
CREATE INDEX ON {s}.b_tasks (expires_at);
CREATE TABLE {s}.b_questions (
    task text REFERENCES {s}.b_tasks ON DELETE CASCADE, key text, request jsonb NOT NULL,
    PRIMARY KEY (task, key)
);
CREATE TABLE {s}.b_answers (
    task text REFERENCES {s}.b_tasks ON DELETE CASCADE, key text, response jsonb NOT NULL,
    created_at timestamptz NOT NULL, PRIMARY KEY (task, key)
);
CREATE INDEX ON {s}.b_answers (created_at);

-- name: seed
INSERT INTO {s}.b_tasks
SELECT md5(n::text), 'completed', now(), now(), now() + interval '1 day', 1000, NULL, $2::text::jsonb, NULL
FROM generate_series(1, $1::text::bigint) n;

-- name: create
INSERT INTO {s}.b_tasks VALUES ($1, 'working', now(), now(), now() + interval '1 day', 1000, NULL, NULL, NULL);

-- name: select
SELECT status, result::text, error::text, message, created_at, updated_at, expires_at, poll_interval_ms
FROM {s}.b_tasks WHERE id = $1;

-- name: questions
SELECT key, request::text FROM {s}.b_questions WHERE task = $1;

-- name: complete
UPDATE {s}.b_tasks SET status = 'completed', result = $2::text::jsonb, updated_at = now()
WHERE id = $1 AND status IN ('working', 'input_required') RETURNING 1;

-- name: put_question
INSERT INTO {s}.b_questions VALUES ($1, $2, $3::text::jsonb)
ON CONFLICT (task, key) DO UPDATE SET request = excluded.request;

-- name: set_status
UPDATE {s}.b_tasks SET status = $2, updated_at = now() WHERE id = $1;

-- name: lock
SELECT status FROM {s}.b_tasks WHERE id = $1 FOR UPDATE;

-- name: put_answer
INSERT INTO {s}.b_answers VALUES ($1, $2, $3::text::jsonb, now());

-- name: drop_question
DELETE FROM {s}.b_questions WHERE task = $1 AND key = $2;

-- name: notify
SELECT pg_notify($1, $2);

-- name: answer
SELECT response::text FROM {s}.b_answers WHERE task = $1 AND key = $2;
