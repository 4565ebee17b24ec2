CREATE FUNCTION {.expire}(error bytea, cause bytea, ids text[])
RETURNS {change_columns}
{planned} AS $$
BEGIN
    RETURN QUERY
    UPDATE {tasks} t SET status = 'failed', outcome = error, message = cause, {end}
    FROM {entries}
    WHERE {entry} AND t.expires_at <= now()
    RETURNING {change};
END $$;

-- Deletes up to `most` discarded tasks and says how many. Fit for pg_cron.
CREATE FUNCTION {.sweep}(most bigint)
RETURNS bigint
{planned} AS $$
DECLARE
    swept bigint;
    stragglers bigint;
BEGIN
    DELETE FROM {tasks} WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM {tasks} WHERE node IS NULL AND discard_after <= now()
        ORDER BY discard_after LIMIT most FOR UPDATE SKIP LOCKED
    ));
    GET DIAGNOSTICS swept = ROW_COUNT;
    IF swept = most THEN
        RETURN swept;
    END IF;

    -- Tasks still held when the last node died.
    DELETE FROM {tasks} WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM {tasks} WHERE node IS NOT NULL AND discard_after <= now()
        ORDER BY node LIMIT most - swept FOR UPDATE SKIP LOCKED
    ));
    GET DIAGNOSTICS stragglers = ROW_COUNT;
    RETURN swept + stragglers;
END $$;
