-- What changes in a task. A payload larger than `room` is left out, to be read by itself.
CREATE FUNCTION {.read}(me text, room bigint, ids text[])
RETURNS TABLE (
    _entry bigint, _bytes bigint, _owner text, _status text, _version bigint, _attempt bigint,
    _created_at bigint, _updated_at bigint, _ttl_ms bigint, _poll_interval_ms bigint,
    _remaining_ms bigint, _mine boolean, _watched boolean, _waiting_for text,
    _message bytea, _outcome bytea, _question_keys bytea[], _questions bytea[], _answers bytea[]
)
{planned} AS $$
BEGIN
    RETURN QUERY
    SELECT n::bigint,
        coalesce(t.exchange_bytes, 0) + coalesce(octet_length(t.outcome), 0)
        + coalesce(octet_length(t.message), 0),
        t.owner, t.status, t.version, t.attempt,
        {ms t.created_at}, {ms t.updated_at}, t.ttl_ms, t.poll_interval_ms,
        {remaining},
        t.node = me, t.watcher = me OR t.watcher = '*', CASE WHEN t.ready_at <= now() THEN t.service END,
        CASE WHEN octet_length(t.message) <= room THEN t.message END,
        CASE WHEN octet_length(t.outcome) <= room THEN t.outcome END,
        CASE WHEN t.exchange_bytes <= room THEN t.question_keys END,
        CASE WHEN t.exchange_bytes <= room THEN t.questions END,
        CASE WHEN t.exchange_bytes <= room THEN t.answers END
    FROM {entries}, {tasks} t
    WHERE {entry} AND t.discard_after > now();
END $$;

-- What stays the same for a whole attempt.
CREATE FUNCTION {.origin}(room bigint, ids text[])
RETURNS TABLE (
    _entry bigint, _bytes bigint, _repeatable boolean, _reruns bigint, _service text, _tool text,
    _node text, _trace bytea, _call bytea, _continuation bytea
)
{planned} AS $$
BEGIN
    RETURN QUERY
    SELECT n::bigint, s.bytes, t.repeatable, coalesce(t.reruns, 0), t.service, t.tool, t.node, t.trace,
        CASE WHEN s.bytes <= room THEN t.call END, CASE WHEN s.bytes <= room THEN t.continuation END
    FROM {entries}, {tasks} t,
        LATERAL (SELECT octet_length(t.call)::bigint + coalesce(octet_length(t.continuation), 0) AS bytes) s
    WHERE {entry};
END $$;

-- Asks for notifications. The task itself does not change, so its version stays.
CREATE FUNCTION {.watch}(me text, ids text[])
RETURNS TABLE (_entry bigint)
{planned} AS $$
BEGIN
    UPDATE {tasks} t SET watcher = CASE WHEN t.watcher IS NULL THEN me ELSE '*' END
    FROM {entries}
    WHERE {entry} AND t.expires_at IS NOT NULL AND coalesce(t.watcher, '') NOT IN (me, '*');
END $$;
