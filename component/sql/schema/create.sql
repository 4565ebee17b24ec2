-- The first try of creates with no idempotency key. Its one row stands for every entry.
CREATE FUNCTION {.create}({new_arguments})
RETURNS TABLE (_entry bigint, _created_at bigint)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    WITH made AS ({insert})
    SELECT NULL::bigint, {ms now()};
END $$;

-- Creates that may have happened before. Each entry gets the task that has its id or key.
CREATE FUNCTION {.create_once}({new_arguments})
RETURNS TABLE (_entry bigint, _id text, _same_call boolean)
{planned} AS $$
BEGIN
    DELETE FROM {tasks} t
    WHERE t.idempotency_key = ANY (array_remove(keys, '')) AND t.discard_after <= now();

    {insert}
    ON CONFLICT DO NOTHING;

    -- A new statement, so it sees a rival's row that the insert had to wait for.
    RETURN QUERY
    SELECT n::bigint, t.id, t.tool = tools[n] AND t.call = calls[n]
    FROM {entries}, {tasks} t
    WHERE keys[n] = '' AND {entry}
    UNION ALL
    SELECT n::bigint, t.id, t.tool = tools[n] AND t.call = calls[n]
    FROM {entries}, LATERAL (
        SELECT * FROM {tasks} WHERE idempotency_key = keys[n] LIMIT 1
    ) t;
END $$;
