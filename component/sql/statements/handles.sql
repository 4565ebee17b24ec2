-- name: ring
-- given: offered bytea?, rotate boolean, until_ms bigint
-- The keys, newest first. `offered` becomes the newest if there is none, or to rotate. The newest is
-- then kept beyond `until_ms`, with enough to spare that this rarely writes.
DECLARE
    newest bigint;
    needed timestamptz := to_timestamp(@until_ms / 1000) + interval '1 hour';
BEGIN
    -- No key may be deleted between being found the newest and being promised for longer.
    PERFORM pg_advisory_xact_lock(hashtextextended('mcp-durable keys {schema_name}.{table_name}', 0));
    SELECT coalesce(max(generation), 0) INTO newest FROM {keys};
    IF @offered IS NOT NULL AND (newest = 0 OR @rotate) AND NOT EXISTS (SELECT FROM {keys} WHERE secret = @offered) THEN
        newest := newest + 1;
        INSERT INTO {keys} (generation, secret) VALUES (newest, @offered) ON CONFLICT DO NOTHING;
    END IF;
    UPDATE {keys} SET keep_until = needed + interval '1 hour' WHERE generation = newest AND keep_until < needed;
    DELETE FROM {keys} WHERE generation < newest AND keep_until < now();

    RETURN QUERY
    SELECT secret, --: bytea
        (date_part('epoch', keep_until) * 1000)::bigint AS keep_until, --: bigint
        (date_part('epoch', created_at) * 1000)::bigint AS created_at --: bigint
    FROM {keys} ORDER BY generation DESC;
END

-- name: redeem
-- each: id id, reader bytea, expires_at_ms bigint
-- Uses up single-use handles. One that is too old for its redemption to be remembered is refused,
-- whatever a node's clock says.
BEGIN
    RETURN QUERY
    WITH won AS (
        INSERT INTO {used} AS u (id, reader, expires_at)
        SELECT @id, @reader, to_timestamp(@expires_at_ms / 1000) FROM {entries}
        WHERE to_timestamp(@expires_at_ms / 1000) > now() - interval '55 minutes'
        ON CONFLICT (id) DO UPDATE SET reader = u.reader WHERE u.reader = excluded.reader
        RETURNING u.id
    )
    SELECT n::bigint AS entry --: entry
    FROM {entries} WHERE @id COLLATE "C" IN (SELECT id FROM won);

    -- Forgetting more than it remembers keeps the table small with no sweep.
    DELETE FROM {used} WHERE id = ANY (ARRAY(
        SELECT id FROM {used} WHERE expires_at < now() - interval '1 hour'
        ORDER BY expires_at LIMIT (SELECT 2 * count(*) + 16 FROM {entries}) FOR UPDATE SKIP LOCKED
    ));
END

-- name: restore
-- given: id id, reader bytea
-- Undoes one reader's redemption of a single-use handle.
DELETE FROM {used} WHERE id = @id AND reader = @reader
RETURNING true AS restored --: boolean
