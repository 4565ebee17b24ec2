-- An owner reaches a task only in its realm. A task of 0.1.0 has none, and is reached from the
-- services that are `LIKE @node.kin`.

-- name: answer
-- each: id id, owner text, answers keyed
-- row: Change
-- Stores the first answer to each open question. The last one makes a parked task ready.
UPDATE {tasks} t SET version = t.version + 1, updated_at = now(), (answers, exchange_bytes, status, ready_at) = (
    SELECT array_agg(coalesce(q.fresh, q.answer) ORDER BY q.place),
        t.exchange_bytes + sum(octet_length(q.fresh)),
        CASE WHEN bool_and(q.answer <> '' OR q.fresh IS NOT NULL) THEN 'working' ELSE t.status END,
        coalesce(t.ready_at, CASE
            WHEN bool_and(q.answer <> '' OR q.fresh IS NOT NULL) AND t.node IS NULL AND t.continuation IS NOT NULL
            THEN now()
        END)
    FROM (
        SELECT place, answer, CASE WHEN answer = '' THEN
            @answers.bodies[@answers.first - 1 + array_position(@answers.keys[@answers.first:@answers.last], key)]
        END AS fresh
        FROM unnest(t.question_keys, t.answers) WITH ORDINALITY AS asked (key, answer, place)
        OFFSET 0
    ) q
)
FROM {entries}
WHERE t.id = ANY (ARRAY[@id]) AND t.expires_at > now()
    AND t.owner = @owner AND coalesce(t.realm = @node.realm, t.service LIKE @node.kin)
    AND t.exchange_bytes + @answers.bytes <= @node.max_result_bytes
    AND EXISTS (
        SELECT FROM unnest(array_positions(t.answers, ''::bytea)) open
        WHERE t.question_keys[open] = ANY (@answers.keys[@answers.first:@answers.last])
    )
RETURNING n::bigint AS entry, --: entry
    t.version, --: bigint
    t.node, --: text?
    t.watcher, --: text?
    CASE WHEN t.ready_at IS NOT NULL THEN t.service END AS ready_for --: text?

-- name: cancel
-- each: id id, owner text?
-- row: Ending
-- With no owner, it is an operator who cancels.
UPDATE {tasks} t SET version = t.version + 1, updated_at = now(), status = 'cancelled', message = NULL,
    cause = CASE WHEN @owner IS NULL THEN 'cancelled-by-operator' ELSE 'cancelled-by-owner' END,
    expires_at = NULL, node = NULL, ready_at = NULL,
    discard_after = coalesce(now() + t.keep_ms * interval '1 ms', t.discard_after),
    ttl_ms = coalesce((date_part('epoch', now() - t.created_at) * 1000)::bigint + t.keep_ms, t.ttl_ms)
FROM {entries}
WHERE t.id = ANY (ARRAY[@id]) AND t.expires_at > now()
    AND (@owner IS NULL OR t.owner = @owner AND coalesce(t.realm = @node.realm, t.service LIKE @node.kin))
RETURNING n::bigint AS entry, --: entry
    t.version, --: bigint
    t.watcher, --: text?
    CASE WHEN @node.reports_endings AND t.hidden IS NULL THEN ARRAY[t.owner, t.service, t.tool] END AS names, --: text[]
    CASE WHEN @node.reports_endings THEN ARRAY[
        date_part('epoch', t.created_at) * 1000, date_part('epoch', now()) * 1000, coalesce(t.reruns, 0)
    ]::bigint[] END AS numbers --: bigint[]

-- name: delete
-- each: id id, owner text?
-- row: Change
-- With no owner, it is an operator who deletes.
BEGIN
    RETURN QUERY
    DELETE FROM {tasks} t
    USING {entries}
    WHERE t.id = ANY (ARRAY[@id]) AND t.discard_after > now()
        AND (@owner IS NULL OR t.owner = @owner AND coalesce(t.realm = @node.realm, t.service LIKE @node.kin))
    RETURNING n::bigint AS entry, --: entry
        t.version + 1 AS version, --: bigint
        t.node, --: text?
        t.watcher, --: text?
        NULL::text AS ready_for; --: text?

    -- A new statement, so it sees a step whose write the delete had to wait for.
    DELETE FROM {steps} s
    USING {entries}
    WHERE s.task = ANY (ARRAY[@id]) AND NOT EXISTS (SELECT FROM {tasks} t WHERE t.id = s.task OFFSET 0);
END
