-- name: create
-- each: id id, owner text, tool text, call payload, trace utf8?, held boolean, repeatable boolean
-- each: ttl_ms bigint?, keep_ms bigint?, poll_interval_ms bigint
-- The first try of the common create: no idempotency key, no queue. Its one row stands for every entry.
WITH made AS (
    INSERT INTO {tasks} (
        id, owner, service, realm, node, tool, call, trace, repeatable, poll_interval_ms,
        ttl_ms, keep_ms, expires_at, discard_after
    )
    SELECT @id, @owner, @node.service, @node.realm, CASE WHEN @held THEN @node.id END, @tool, @call, @trace,
        @repeatable, @poll_interval_ms, @ttl_ms, @keep_ms,
        coalesce(now() + @ttl_ms * interval '1 ms', 'infinity'),
        coalesce(now() + (@ttl_ms + coalesce(@keep_ms, @ttl_ms)) * interval '1 ms', 'infinity')
    FROM {entries}
)
SELECT NULL::bigint AS entry, --: entry
    (date_part('epoch', now()) * 1000)::bigint AS created_at --: bigint

-- name: create_once
-- each: id id, owner text, tool text, call payload, trace utf8?, held boolean, repeatable boolean
-- each: ttl_ms bigint?, keep_ms bigint?, poll_interval_ms bigint, hidden boolean
-- each: key bytea?, former_key bytea?, wait_reason utf8?, seeks_slot boolean, tool_limit bigint?
-- Any other create, and one that may have happened before. Each entry gets the task that has its id
-- or key. With a `wait_reason` the task joins the queue, and if it `seeks_slot` it leaves the queue
-- again at once when the limits allow. 0.1.0 stored a key as `former_key`, and knows no other form, so
-- that form is used for as long as one of its nodes lives.
DECLARE
    slots bigint;
    tool_slots bigint;
    n integer;
BEGIN
    WITH discarded AS (
        DELETE FROM {tasks} t USING {entries}
        WHERE t.idempotency_key = ANY (ARRAY[@key, @former_key]) AND t.discard_after <= now()
        RETURNING t.id
    )
    DELETE FROM {steps} WHERE task = ANY (ARRAY(SELECT id FROM discarded));

    -- Taken before any task is locked, as `take` does.
    IF EXISTS (SELECT FROM {entries} WHERE @seeks_slot) THEN
        INSERT INTO {turns} AS mine VALUES (hashtextextended(@node.service, 0), 0, 0)
        ON CONFLICT (service, tool) DO UPDATE SET owner = mine.owner;
    END IF;

    INSERT INTO {tasks} (
        id, owner, service, realm, node, tool, call, trace, repeatable, poll_interval_ms,
        ttl_ms, keep_ms, expires_at, discard_after, idempotency_key, hidden, message, ready_at, stalls
    )
    SELECT @id, @owner, @node.service, @node.realm, CASE WHEN @held THEN @node.id END, @tool, @call, @trace,
        @repeatable, @poll_interval_ms, @ttl_ms, @keep_ms,
        coalesce(now() + @ttl_ms * interval '1 ms', 'infinity'),
        coalesce(now() + (@ttl_ms + coalesce(@keep_ms, @ttl_ms)) * interval '1 ms', 'infinity'),
        CASE WHEN @key IS NOT NULL
            AND EXISTS (SELECT FROM {nodes} old WHERE old.release IS NULL AND old.seen_at + old.lease >= now())
            AND NOT EXISTS (SELECT FROM {tasks} t WHERE t.idempotency_key = ANY (ARRAY[@key, @former_key]))
        THEN @former_key ELSE @key END,
        nullif(@hidden, false), @wait_reason,
        CASE WHEN @wait_reason IS NOT NULL THEN now() END, CASE WHEN @wait_reason IS NOT NULL THEN 0 END
    FROM {entries}
    WHERE @former_key IS NULL OR NOT EXISTS (
        SELECT FROM {tasks} t
        WHERE t.idempotency_key = @former_key AND t.discard_after > now()
            AND coalesce(t.realm = @node.realm, t.service LIKE @node.kin)
        OFFSET 0
    )
    ON CONFLICT DO NOTHING;

    FOR n IN SELECT n FROM {entries} WHERE @seeks_slot LOOP
        SELECT @node.concurrency - count(*), @tool_limit - count(*) FILTER (WHERE t.tool = @tool)
        INTO slots, tool_slots
        FROM {tasks} t WHERE t.node IS NOT NULL AND t.service = @node.service AND t.expires_at > now();
        EXIT WHEN slots <= 0;
        -- Nobody is overtaken: with others waiting, `take` decides whose turn it is.
        CONTINUE WHEN tool_slots <= 0 OR EXISTS (
            SELECT FROM {tasks} t WHERE t.service = @node.service AND t.ready_at < now() AND t.expires_at > now()
        );
        UPDATE {tasks} t SET node = @node.id, ready_at = NULL, message = NULL, stalls = NULL
        WHERE t.id = @id AND t.version = 1;
    END LOOP;

    -- A new statement, so it sees a rival's row that the insert had to wait for.
    RETURN QUERY
    SELECT n::bigint AS entry, --: entry
        t.id, --: id
        t.tool = @tool AND t.call = @call AS same_call --: boolean
    FROM {entries}, LATERAL (
        SELECT * FROM {tasks} WHERE id = @id
        UNION ALL
        SELECT * FROM {tasks} WHERE idempotency_key = @key
        UNION ALL
        SELECT * FROM {tasks} WHERE idempotency_key = @former_key AND coalesce(realm = @node.realm, service LIKE @node.kin)
        LIMIT 1
    ) t;
END
