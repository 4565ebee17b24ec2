-- name: retry
-- given: id id, new_id id, wait_reason utf8
-- Queues a copy of a task that did not succeed, once, and gives the copy's id.
WITH original AS (
    UPDATE {tasks} t SET retried_as = coalesce(t.retried_as, @new_id)
    WHERE t.id = @id AND t.discard_after > now() AND (t.cause IS NOT NULL OR t.status IN ('failed', 'cancelled')) IS TRUE
    RETURNING t.*,
        -- A task with a time to keep has had its time to live replaced when it ended.
        CASE WHEN t.keep_ms IS NULL THEN t.ttl_ms ELSE greatest(t.ttl_ms - t.keep_ms, @node.ttl_ms) END AS next_ttl_ms
), copied AS (
    INSERT INTO {tasks} (
        id, retry_of, owner, service, realm, tool, call, trace, repeatable, poll_interval_ms, hidden,
        ttl_ms, keep_ms, expires_at, discard_after, message, ready_at, stalls
    )
    SELECT retried_as, id, owner, service, realm, tool, call, trace, repeatable, poll_interval_ms, hidden,
        next_ttl_ms, keep_ms,
        coalesce(now() + next_ttl_ms * interval '1 ms', 'infinity'),
        coalesce(now() + (next_ttl_ms + coalesce(keep_ms, next_ttl_ms)) * interval '1 ms', 'infinity'),
        @wait_reason, now(), 0
    FROM original WHERE retried_as = @new_id
    ON CONFLICT DO NOTHING
)
SELECT retried_as --: id
FROM original

-- name: move
-- given: from_service text, to_service text, most bigint
-- Gives up to `most` unfinished tasks that no node holds to another service. Who may read them stays
-- the same, unless that was simply the service.
WITH moved AS (
    UPDATE {tasks} t SET service = @to_service, realm = CASE WHEN t.realm = t.service THEN @to_service ELSE t.realm END
    WHERE t.id = ANY (ARRAY(
        SELECT id FROM {tasks} WHERE node IS NULL AND expires_at > now() AND service = @from_service
        ORDER BY expires_at LIMIT @most FOR UPDATE SKIP LOCKED
    ))
    RETURNING t.id
)
SELECT count(*) AS moved --: bigint
FROM moved

-- name: erase
-- given: owner text, most bigint
-- Deletes up to `most` of an owner's tasks in every realm, discarded ones included.
DECLARE
    doomed text[] := ARRAY(
        SELECT id FROM {tasks} WHERE node IS NOT NULL AND owner = @owner
        UNION ALL
        (
            SELECT id FROM {tasks}
            WHERE hashtextextended(owner, 0) = hashtextextended(@owner, 0) AND node IS NULL AND owner = @owner
            ORDER BY id
        )
        LIMIT @most
    );
BEGIN
    RETURN QUERY
    DELETE FROM {tasks} t WHERE t.id = ANY (doomed)
    RETURNING t.id, --: id
        t.expires_at IS NOT NULL AS unfinished, --: boolean
        octet_length(t.call) + coalesce(t.exchange_bytes, 0) + coalesce(t.step_bytes, 0)
            + coalesce(octet_length(t.outcome), 0) + coalesce(octet_length(t.message), 0)
            + coalesce(octet_length(t.continuation), 0) AS bytes; --: bigint

    DELETE FROM {steps} WHERE task = ANY (doomed);
END
