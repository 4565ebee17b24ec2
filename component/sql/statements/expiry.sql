-- name: expire
-- given: error utf8, message utf8
-- each: id id
-- row: Ending
-- Fails a task that is past its deadline.
UPDATE {tasks} t SET version = t.version + 1, updated_at = now(),
    status = 'failed', cause = 'expired', outcome = @error, message = @message,
    expires_at = NULL, node = NULL, ready_at = NULL, ttl_ms = coalesce(t.ttl_ms + t.keep_ms, t.ttl_ms)
FROM {entries}
WHERE t.id = ANY (ARRAY[@id]) AND t.expires_at <= now()
RETURNING n::bigint AS entry, --: entry
    t.version, --: bigint
    t.watcher, --: text?
    CASE WHEN @node.reports_endings AND t.hidden IS NULL THEN ARRAY[t.owner, t.service, t.tool] END AS names, --: text[]
    CASE WHEN @node.reports_endings THEN ARRAY[
        date_part('epoch', t.created_at) * 1000, date_part('epoch', now()) * 1000, coalesce(t.reruns, 0)
    ]::bigint[] END AS numbers --: bigint[]

-- name: overdue
-- given: most bigint
-- This service's tasks that are past their deadline with no node to notice, and those of any service
-- that have been so for a minute. The delay lets a task's own nodes report its end.
SELECT t.id --: id
FROM {tasks} t
WHERE t.expires_at <= now() AND t.node IS NULL
    AND (t.service = @node.service OR t.expires_at <= now() - interval '1 minute')
ORDER BY t.expires_at LIMIT @most FOR UPDATE SKIP LOCKED

-- name: sweep
-- given: most bigint
-- Deletes up to `most` discarded tasks with their steps, and says how many.
WITH unheld AS (
    SELECT ctid FROM {tasks} WHERE node IS NULL AND discard_after <= now()
    ORDER BY discard_after LIMIT @most FOR UPDATE SKIP LOCKED
), stragglers AS (
    -- Tasks that were still held when the last node died.
    SELECT ctid FROM {tasks} WHERE node IS NOT NULL AND discard_after <= now()
    ORDER BY node LIMIT @most FOR UPDATE SKIP LOCKED
), swept AS (
    DELETE FROM {tasks}
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM unheld UNION ALL SELECT ctid FROM stragglers LIMIT @most))
    RETURNING id, step_count
), their_steps AS (
    DELETE FROM {steps} WHERE task = ANY (ARRAY(SELECT id FROM swept WHERE step_count IS NOT NULL))
)
SELECT count(*) AS swept --: bigint
FROM swept
