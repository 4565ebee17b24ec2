-- name: beat
-- given: accepting boolean, lease_ms bigint, about utf8?, tools text[]?, running bigint, completed bigint, failed bigint
-- Renews a node's lease, and says whether another's has run out. It reads no task, so it stays quick.
WITH renewed AS (
    INSERT INTO {nodes} AS mine (
        id, service, release, about, accepting, tools, running, completed, failed, lease, seen_at, since, started_at
    )
    VALUES (
        @node.id, @node.service, @node.release, @about, @accepting, @tools, @running, @completed, @failed,
        @lease_ms * interval '1 ms', now(), now(), now()
    )
    ON CONFLICT (id) DO UPDATE SET accepting = excluded.accepting, tools = excluded.tools,
        running = excluded.running, completed = excluded.completed, failed = excluded.failed,
        seen_at = greatest(mine.seen_at, excluded.seen_at),
        since = CASE WHEN mine.seen_at < excluded.seen_at - mine.lease / 2 THEN excluded.since ELSE mine.since END
)
SELECT EXISTS (SELECT FROM {nodes} WHERE seen_at + lease < now() AND id <> @node.id) AS any_lapsed --: boolean

-- name: abandoned
-- given: most bigint
-- The claims of dead nodes. After an outage everyone looks dead, so a node judges only by leases that
-- have passed while it was itself in touch. A locked task is left for a later look.
DECLARE
    in_touch interval;
    holder text := '';
    any_left boolean := false;
BEGIN
    SELECT seen_at - since INTO in_touch FROM {nodes}
    WHERE id = @node.id AND seen_at - since >= lease AND seen_at >= now() - lease / 2;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    -- Holders come from the tasks, so one that has lost its own row is found too.
    LOOP
        SELECT t.node INTO holder FROM {tasks} t WHERE t.node > holder ORDER BY t.node LIMIT 1;
        EXIT WHEN NOT FOUND;
        CONTINUE WHEN EXISTS (
            SELECT FROM {nodes} WHERE id = holder AND (seen_at + lease >= now() OR lease > in_touch)
        );
        RETURN QUERY
        SELECT t.id, --: id
            t.attempt, --: count
            abs(date_part('epoch',
                now() - greatest(t.updated_at, (SELECT seen_at FROM {nodes} WHERE id = holder))
            ) * 1000)::bigint AS lost_ms --: bigint
        FROM {tasks} t WHERE t.node = holder AND t.discard_after > now() LIMIT @most FOR UPDATE OF t SKIP LOCKED;
        any_left := any_left OR EXISTS (SELECT FROM {tasks} t WHERE t.node = holder AND t.discard_after > now());
    END LOOP;

    IF NOT any_left THEN
        DELETE FROM {nodes} WHERE seen_at + lease < now() AND lease <= in_touch;
    END IF;
END

-- name: leave
DELETE FROM {nodes} WHERE id = @node.id
RETURNING true AS had_lease --: boolean

-- name: is_served
-- given: service text, tool text
-- Whether a live node takes this service's tasks, and whether one takes this tool's.
SELECT count(*) > 0 AS service_is_served, --: boolean
    bool_or(tools IS NULL OR @tool = ANY (tools)) AS tool_is_served --: boolean
FROM {nodes} WHERE service = @service AND accepting AND seen_at + lease >= now()

-- name: survey
-- given: services text[], soon_ms bigint, watched text[]
-- The tasks that a node holds, then those it watches. A last row with no id says that a task of one
-- of `services` is ready, or will be within `soon_ms`.
BEGIN
    RETURN QUERY
    SELECT t.id, --: id?
        t.version, --: bigint?
        t.attempt, --: count?
        CASE WHEN t.expires_at < 'infinity' THEN ceil(date_part('epoch', t.expires_at - now()) * 1000)::bigint END AS remaining_ms, --: signed?
        t.owner AS owner_if_held --: text?
    FROM {tasks} t WHERE t.node = @node.id AND t.discard_after > now();

    RETURN QUERY
    SELECT t.id, t.version, t.attempt, NULL::bigint, NULL::text
    FROM {tasks} t WHERE t.id = ANY (@watched) AND t.node IS DISTINCT FROM @node.id;

    PERFORM FROM {tasks} t
    WHERE t.service = ANY (@services) AND t.ready_at <= now() + @soon_ms * interval '1 ms' AND t.expires_at > now()
    LIMIT 1;
    IF FOUND THEN
        RETURN NEXT;
    END IF;
END
