-- Entry n gave keys[firsts[n]:lasts[n]], with their responses at the same places.
CREATE FUNCTION {.answer}(
    max_bytes bigint, ids text[], owners text[], sizes bigint[],
    firsts bigint[], lasts bigint[], keys bytea[], responses bytea[]
)
RETURNS {change_columns}
{planned} AS $$
BEGIN
    RETURN QUERY
    UPDATE {tasks} t SET {touch}, (answers, exchange_bytes, status, ready_at) = (
        SELECT array_agg(coalesce(q.fresh, q.answer) ORDER BY q.place),
            t.exchange_bytes + sum(octet_length(q.fresh)),
            CASE WHEN bool_and(q.answer <> '' OR q.fresh IS NOT NULL) THEN 'working' ELSE t.status END,
            coalesce(t.ready_at, CASE
                WHEN bool_and(q.answer <> '' OR q.fresh IS NOT NULL)
                    AND t.node IS NULL AND t.continuation IS NOT NULL
                THEN now()
            END)
        FROM (
            SELECT place, answer, CASE
                WHEN answer = '' THEN responses[firsts[n] - 1 + array_position(keys[firsts[n]:lasts[n]], key)]
            END AS fresh
            FROM unnest(t.question_keys, t.answers) WITH ORDINALITY AS asked (key, answer, place)
            OFFSET 0
        ) q
    )
    FROM {entries}
    WHERE {entry} AND t.owner = owners[n] AND t.expires_at > now()
        AND t.exchange_bytes + sizes[n] <= max_bytes
        AND EXISTS (
            SELECT FROM unnest(array_positions(t.answers, ''::bytea)) open
            WHERE t.question_keys[open] = ANY (keys[firsts[n]:lasts[n]])
        )
    RETURNING {change};
END $$;

CREATE FUNCTION {.cancel}(ids text[], owners text[])
RETURNS {change_columns}
{planned} AS $$
BEGIN
    RETURN QUERY
    UPDATE {tasks} t SET status = 'cancelled', message = NULL, {end}
    FROM {entries}
    WHERE {entry} AND t.owner = owners[n] AND t.expires_at > now()
    RETURNING {change};
END $$;

CREATE FUNCTION {.delete}(ids text[], owners text[])
RETURNS {change_columns}
{planned} AS $$
BEGIN
    RETURN QUERY
    DELETE FROM {tasks} t
    USING {entries}
    WHERE {entry} AND t.owner = owners[n] AND t.discard_after > now()
    RETURNING n::bigint, t.version + 1, t.node, t.watcher, NULL::text;
END $$;
