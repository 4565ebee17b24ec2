-- The keys of handles. The highest generation mints; the others stay until `keep_until`.
CREATE TABLE {.keys} (
    generation bigint PRIMARY KEY,
    secret bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    keep_until timestamptz NOT NULL DEFAULT now()
);

-- Single-use handles that have been redeemed.
CREATE TABLE {.used} (
    id text COLLATE "C" PRIMARY KEY,
    -- Tells a retry of the first reading from a second one.
    reader bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX {-used_expiry} ON {.used} (expires_at);

-- The keys, newest first. `offered` becomes the newest if there is none, or to rotate. The newest is
-- then kept beyond `until_ms`, with enough to spare that this rarely writes.
CREATE FUNCTION {.ring}(offered bytea, rotate boolean, until_ms bigint)
RETURNS TABLE (_secret bytea, _keep_until bigint, _created_at bigint)
LANGUAGE plpgsql AS $$
DECLARE
    newest bigint;
    needed timestamptz := to_timestamp(until_ms / 1000) + interval '1 hour';
BEGIN
    -- No key may be deleted between being found the newest and being promised for longer.
    PERFORM pg_advisory_xact_lock(hashtextextended('mcp-durable keys {schema_name}.{table_name}', 0));
    SELECT coalesce(max(generation), 0) INTO newest FROM {.keys};
    IF offered IS NOT NULL AND (newest = 0 OR rotate) AND NOT EXISTS (SELECT FROM {.keys} WHERE secret = offered) THEN
        newest := newest + 1;
        INSERT INTO {.keys} (generation, secret) VALUES (newest, offered) ON CONFLICT DO NOTHING;
    END IF;
    UPDATE {.keys} SET keep_until = needed + interval '1 hour' WHERE generation = newest AND keep_until < needed;
    DELETE FROM {.keys} WHERE generation < newest AND keep_until < now();

    RETURN QUERY SELECT secret, {ms keep_until}, {ms created_at} FROM {.keys} ORDER BY generation DESC;
END $$;

-- A handle that is too old for its redemption to be remembered is refused, whatever a node's clock says.
CREATE FUNCTION {.redeem}(ids text[], readers bytea[], expiries_ms bigint[])
RETURNS TABLE (_entry bigint)
{planned} AS $$
BEGIN
    RETURN QUERY
    WITH won AS (
        INSERT INTO {.used} AS u (id, reader, expires_at)
        SELECT e.id, e.reader, to_timestamp(e.ms / 1000) FROM unnest(ids, readers, expiries_ms) e (id, reader, ms)
        WHERE to_timestamp(e.ms / 1000) > now() - interval '55 minutes'
        ON CONFLICT (id) DO UPDATE SET reader = u.reader WHERE u.reader = excluded.reader
        RETURNING u.id
    )
    SELECT array_position(ids, won.id COLLATE "C")::bigint FROM won;

    -- Forgetting more than it remembers keeps the table small with no sweep.
    DELETE FROM {.used} WHERE id = ANY (ARRAY(
        SELECT id FROM {.used} WHERE expires_at < now() - interval '1 hour'
        ORDER BY expires_at LIMIT 2 * cardinality(ids) + 16 FOR UPDATE SKIP LOCKED
    ));
END $$;
