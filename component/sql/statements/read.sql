-- name: read
-- given: room bigint
-- each: id id
-- What changes in a task. A payload larger than `room` is left out, to be read by itself.
SELECT n::bigint AS entry, --: entry
    coalesce(t.exchange_bytes, 0) + coalesce(octet_length(t.outcome), 0)
        + coalesce(octet_length(t.message), 0) AS bytes, --: bigint
    t.owner, --: text
    coalesce(t.realm = @node.realm, t.service LIKE @node.kin) AS in_realm, --: boolean
    t.status, --: status
    t.version, --: bigint
    t.attempt, --: count
    (date_part('epoch', t.created_at) * 1000)::bigint AS created_at, --: bigint
    (date_part('epoch', t.updated_at) * 1000)::bigint AS updated_at, --: bigint
    t.ttl_ms, --: bigint?
    t.poll_interval_ms, --: bigint
    CASE WHEN t.expires_at < 'infinity' THEN ceil(date_part('epoch', t.expires_at - now()) * 1000)::bigint END AS remaining_ms, --: signed?
    t.node = @node.id AS held_here, --: boolean
    t.watcher = @node.id OR t.watcher = '*' AS watched_here, --: boolean
    CASE WHEN t.ready_at <= now() THEN ARRAY[t.service, t.tool] END AS waiting_for, --: text[]
    CASE WHEN octet_length(t.message) <= @room THEN t.message END AS message, --: utf8?
    CASE WHEN octet_length(t.outcome) <= @room THEN t.outcome END AS outcome, --: utf8?
    CASE WHEN t.exchange_bytes <= @room THEN t.question_keys END AS question_keys, --: utf8[]
    CASE WHEN t.exchange_bytes <= @room THEN t.questions END AS questions, --: utf8[]
    CASE WHEN t.exchange_bytes <= @room THEN t.answers END AS answers --: utf8[]
FROM {entries}, {tasks} t
WHERE t.id = ANY (ARRAY[@id]) AND t.discard_after > now()

-- name: origin
-- given: room bigint
-- each: id id
-- What a worker or an operator needs besides, with the same rule for `room`.
SELECT n::bigint AS entry, --: entry
    size.bytes, --: bigint
    t.repeatable, --: boolean
    coalesce(t.reruns, 0) AS reruns, --: count
    coalesce(t.setbacks, t.reruns, 0) AS setbacks, --: count
    coalesce(t.stalls, 0) AS stalls, --: count
    abs(date_part('epoch', now() - t.lost_at) * 1000)::bigint AS lost_ms, --: bigint?
    t.step_bytes, --: bigint?
    t.service, --: text
    t.tool, --: text
    t.node, --: text?
    t.cause, --: cause?
    t.retry_of, --: text?
    t.retried_as, --: text?
    t.trace, --: utf8?
    CASE WHEN size.bytes <= @room THEN t.call END AS call, --: utf8?
    CASE WHEN size.bytes <= @room THEN t.continuation END AS continuation --: utf8?
FROM {entries}, {tasks} t,
    LATERAL (SELECT octet_length(t.call)::bigint + coalesce(octet_length(t.continuation), 0) AS bytes) size
WHERE t.id = ANY (ARRAY[@id])

-- name: read_steps
-- each: id id
-- A task's durable steps in the order begun, as parallel arrays. An empty result is one not yet stored.
SELECT n::bigint AS entry, --: entry
    s.names, --: utf8[]
    s.results, --: utf8[]
    s.times --: bigint[]
FROM {entries}, LATERAL (
    SELECT array_agg(name ORDER BY place) AS names,
        array_agg(coalesce(result, '') ORDER BY place) AS results,
        array_agg((date_part('epoch', saved_at) * 1000)::bigint ORDER BY place) AS times
    FROM {steps} WHERE task = @id
) s

-- name: watch
-- each: id id
-- Asks for notifications. The task itself does not change, so its version stays.
UPDATE {tasks} t SET watcher = CASE WHEN t.watcher IS NULL THEN @node.id ELSE '*' END
FROM {entries}
WHERE t.id = ANY (ARRAY[@id]) AND t.expires_at IS NOT NULL AND coalesce(t.watcher, '') NOT IN (@node.id, '*')
RETURNING n::bigint AS entry --: entry
