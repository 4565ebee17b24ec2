-- Renews a node's lease, and says whether another's has run out. It reads no task, so it stays quick.
CREATE FUNCTION {.beat}(me text, my_service text, accepts boolean, lease_ms bigint)
RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO {.nodes} AS mine (id, service, accepting, lease, seen_at, since)
    VALUES (me, my_service, accepts, lease_ms * interval '1 ms', now(), now())
    ON CONFLICT (id) DO UPDATE SET accepting = accepts, seen_at = greatest(mine.seen_at, now()),
        since = CASE WHEN mine.seen_at < now() - mine.lease / 2 THEN now() ELSE mine.since END;
    RETURN EXISTS (SELECT FROM {.nodes} WHERE seen_at + lease < now());
END $$;

-- The claims of dead nodes. After an outage everyone looks dead, so a node judges only by leases
-- that have passed while it was itself in touch.
CREATE FUNCTION {.abandoned}(me text, most bigint)
RETURNS TABLE (_id text, _attempt bigint)
{planned} AS $$
DECLARE
    in_touch interval;
    holder text := '';
    any_left boolean := false;
BEGIN
    SELECT seen_at - since INTO in_touch FROM {.nodes}
    WHERE id = me AND seen_at - since >= lease AND seen_at >= now() - lease / 2;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    -- Holders come from the tasks, so one that has lost its own row is found too.
    LOOP
        SELECT t.node INTO holder FROM {tasks} t WHERE t.node > holder ORDER BY t.node LIMIT 1;
        EXIT WHEN NOT FOUND;
        CONTINUE WHEN EXISTS (
            SELECT FROM {.nodes} WHERE id = holder AND (seen_at + lease >= now() OR lease > in_touch)
        );
        RETURN QUERY SELECT t.id, t.attempt FROM {tasks} t
        WHERE t.node = holder AND t.discard_after > now() LIMIT most;
        any_left := any_left OR FOUND;
    END LOOP;

    IF NOT any_left THEN
        DELETE FROM {.nodes} WHERE seen_at + lease < now() AND lease <= in_touch;
    END IF;
END $$;

CREATE FUNCTION {.leave}(me text)
RETURNS bigint
LANGUAGE sql AS $$
    WITH gone AS (DELETE FROM {.nodes} WHERE id = me RETURNING id) SELECT count(*) FROM gone
$$;

CREATE FUNCTION {.is_served}(wanted text)
RETURNS boolean
LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM {.nodes} WHERE service = wanted AND accepting AND seen_at + lease >= now())
$$;

-- Takes ready tasks. A last row with no id says when to look again.
CREATE FUNCTION {.take}(me text, my_service text, full_owners text[], most bigint)
RETURNS TABLE (_id text, _attempt_or_wait_ms bigint, _owner text, _watcher text)
{planned} AS $$
BEGIN
    RETURN QUERY
    UPDATE {tasks} t SET node = me, ready_at = NULL, message_call = NULL, {touch}
    WHERE t.id = ANY (ARRAY(
        SELECT id FROM {tasks}
        WHERE service = my_service AND ready_at <= now() AND expires_at > now() AND owner <> ALL (full_owners)
        ORDER BY ready_at LIMIT most FOR UPDATE SKIP LOCKED
    ))
    RETURNING t.id, t.attempt, t.owner, t.watcher;

    -- One that is ready already was skipped for its lock, which even a refused write takes.
    RETURN QUERY
    SELECT NULL::text, greatest(ceil(date_part('epoch', t.ready_at - now()) * 1000)::bigint, 25), NULL::text, NULL::text
    FROM {tasks} t
    WHERE t.service = my_service AND t.ready_at IS NOT NULL AND t.expires_at > now() AND t.owner <> ALL (full_owners)
    ORDER BY t.ready_at LIMIT 1;
END $$;

-- Makes one ready task detached, for a caller that cannot hold it.
CREATE FUNCTION {.resume}(my_service text, wanted text)
RETURNS TABLE (_id text, _watcher text)
{planned} AS $$
BEGIN
    RETURN QUERY
    UPDATE {tasks} t SET ready_at = NULL, message_call = NULL, {touch}
    WHERE t.ready_at <= now() AND t.service = my_service AND t.expires_at > now() AND t.id = coalesce(wanted, (
        SELECT id FROM {tasks} WHERE service = my_service AND ready_at <= now() AND expires_at > now()
        ORDER BY ready_at LIMIT 1 FOR UPDATE SKIP LOCKED
    ))
    RETURNING t.id, t.watcher;
END $$;

-- The tasks that a node holds, then those it watches. A row with no id says that one is ready, or
-- will be within `soon_ms`.
CREATE FUNCTION {.survey}(me text, my_service text, soon_ms bigint, ids text[])
RETURNS TABLE (_id text, _version bigint, _attempt bigint, _remaining_ms bigint, _owner_if_mine text)
{planned} AS $$
BEGIN
    RETURN QUERY
    SELECT t.id, t.version, t.attempt, {remaining}, t.owner
    FROM {tasks} t WHERE t.node = me AND t.discard_after > now();

    RETURN QUERY
    SELECT t.id, t.version, t.attempt, NULL::bigint, NULL::text
    FROM {entries}, {tasks} t
    WHERE {entry} AND t.node IS DISTINCT FROM me;

    PERFORM FROM {tasks} t
    WHERE t.service = my_service AND t.ready_at <= now() + soon_ms * interval '1 ms' AND t.expires_at > now()
    LIMIT 1;
    IF FOUND THEN
        RETURN NEXT;
    END IF;
END $$;
