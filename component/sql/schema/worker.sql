CREATE FUNCTION {.finish}(ids text[], attempts bigint[], failed bigint[], outcomes bytea[], messages bytea[])
RETURNS {change_columns}
{planned} AS $$
BEGIN
    RETURN QUERY
    UPDATE {tasks} t SET status = CASE WHEN failed[n] = 1 THEN 'failed' ELSE 'completed' END,
        outcome = outcomes[n], message = nullif(messages[n], ''), {end}
    FROM {entries}
    WHERE {claimed}
    RETURNING {change};
END $$;

CREATE FUNCTION {.set_message}(me text, ids text[], attempts bigint[], calls bigint[], messages bytea[])
RETURNS {change_columns}
{planned} AS $$
BEGIN
    RETURN QUERY
    UPDATE {tasks} t SET message = messages[n], {touch},
        message_call = CASE WHEN t.node = me THEN calls[n] ELSE t.message_call END
    FROM {entries}
    WHERE {claimed} AND (t.node = me AND t.message_call >= calls[n]) IS NOT TRUE
    RETURNING {change};
END $$;

-- A time to live of 0 is unlimited.
CREATE FUNCTION {.extend}(ids text[], attempts bigint[], ttls bigint[])
RETURNS {change_columns}
{planned} AS $$
BEGIN
    RETURN QUERY
    UPDATE {tasks} t SET ttl_ms = nullif(ttls[n], 0), {touch},
        expires_at = coalesce(t.created_at + nullif(ttls[n], 0) * interval '1 ms', 'infinity'),
        discard_after = coalesce(t.created_at + nullif(ttls[n], 0) * interval '2 ms', 'infinity')
    FROM {entries}
    WHERE {claimed} AND t.ttl_ms IS NOT NULL AND (ttls[n] = 0 OR ttls[n] > t.ttl_ms)
    RETURNING {change};
END $$;

-- Entry n asks keys[firsts[n]:lasts[n]], which must all be new. With a continuation it also parks.
CREATE FUNCTION {.ask}(
    max_questions bigint, max_bytes bigint, ids text[], attempts bigint[], continuations bytea[],
    delays bigint[], sizes bigint[], firsts bigint[], lasts bigint[], keys bytea[], requests bytea[]
)
RETURNS {change_columns}
{planned} AS $$
BEGIN
    RETURN QUERY
    UPDATE {tasks} t SET {touch},
        question_keys = t.question_keys || keys[firsts[n]:lasts[n]],
        questions = t.questions || ARRAY(SELECT requests[k] FROM generate_series(firsts[n], lasts[n]) k),
        answers = t.answers || array_fill(''::bytea, ARRAY[(lasts[n] - firsts[n] + 1)::integer]),
        exchange_bytes = coalesce(t.exchange_bytes, 0) + sizes[n],
        status = CASE WHEN firsts[n] <= lasts[n] THEN 'input_required' ELSE t.status END,
        continuation = coalesce(nullif(continuations[n], ''), t.continuation),
        attempt = t.attempt + (continuations[n] <> '')::integer,
        node = CASE WHEN continuations[n] = '' THEN t.node END,
        ready_at = CASE
            WHEN continuations[n] <> '' AND firsts[n] > lasts[n] AND t.status = 'working'
            THEN now() + delays[n] * interval '1 ms'
        END
    FROM {entries}
    WHERE {claimed} AND (t.question_keys && keys[firsts[n]:lasts[n]]) IS NOT TRUE
        AND coalesce(cardinality(t.question_keys), 0) + lasts[n] - firsts[n] < max_questions
        AND coalesce(t.exchange_bytes, 0) + sizes[n] <= max_bytes
    RETURNING {change};
END $$;

-- Ends a claim and leaves the task for another node.
CREATE FUNCTION {.requeue}(ids text[], attempts bigint[], lost bigint[], messages bytea[])
RETURNS {change_columns}
{planned} AS $$
BEGIN
    RETURN QUERY
    UPDATE {tasks} t SET node = NULL, ready_at = now(), attempt = t.attempt + 1, {touch},
        reruns = coalesce(t.reruns, 0) + lost[n], message = coalesce(nullif(messages[n], ''), t.message)
    FROM {entries}
    WHERE {claimed}
    RETURNING {change};
END $$;
