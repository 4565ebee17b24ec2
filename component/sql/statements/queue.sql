-- name: take
-- given: most bigint, tools text[]?, former_service text?, last_owner signed
-- given: limited_tools text[], tool_limits bigint[], owner_room bigint, busy_owners text[], busy_rooms bigint[]
-- given: ready_since bigint?, passes_locked boolean
-- set: enable_sort = off
-- Takes up to `most` ready tasks for a node, within the limits of the service and of each tool.
--
-- Owners take turns, in the order of their hashes, starting after the one who was served last. Each
-- may have `owner_room` more tasks on this node, unless `busy_rooms` gives less. A last row with no id
-- says what the node should do next.
--
-- With `ready_since`, tasks that became ready before it are not looked at. With `passes_locked`, an
-- owner whose ready tasks are all locked loses their turn, which costs one more lookup for each owner.
DECLARE
    lowest constant bigint := -9223372036854775807 - 1;
    service_key constant bigint := hashtextextended(@node.service, 0);
    limited constant boolean := @node.concurrency IS NOT NULL OR cardinality(@limited_tools) > 0;
    since constant timestamptz := coalesce(to_timestamp(@ready_since / 1000.0), '-infinity');
    room bigint := @most;
    turn bigint := @last_owner;
    tool_key bigint := lowest;
    tool_name text;
    tool_limit bigint;
    tool_room bigint;
    tool_turn bigint;
    owner_key bigint;
    owner_name text;
    wrapped boolean;
    owners bigint[];
    candidates text[] := ARRAY[]::text[];
    recent text[];
    has_all boolean := false;
    chosen text[];
    any_wanted boolean := false;
BEGIN
    -- Tasks that 0.1.0 made under the name that it gave this service.
    IF @former_service IS NOT NULL THEN
        UPDATE {tasks} SET service = @node.service, realm = @node.realm
        WHERE id = ANY (ARRAY(
            SELECT id FROM {tasks} WHERE service = @former_service AND ready_at IS NOT NULL AND realm IS NULL
            ORDER BY ready_at LIMIT 1000 FOR UPDATE SKIP LOCKED
        ));
    END IF;

    -- Under a limit, nodes count and take one at a time, and share their place among the owners.
    IF limited THEN
        INSERT INTO {turns} AS mine VALUES (service_key, 0, 0)
        ON CONFLICT (service, tool) DO UPDATE SET owner = mine.owner
        RETURNING mine.owner INTO turn;
        SELECT least(room, @node.concurrency - count(*)) INTO room
        FROM {tasks} WHERE node IS NOT NULL AND service = @node.service AND expires_at > now();
    END IF;

    UPDATE {tasks} SET asleep = NULL
    WHERE id = ANY (ARRAY(
        SELECT id FROM {tasks} WHERE hashtextextended(service, 0) = service_key AND asleep AND ready_at <= now()
        ORDER BY ready_at LIMIT 1000 FOR UPDATE SKIP LOCKED
    ));

    -- The queue's index cannot be entered by time, so the loops below would pass every task that has
    -- left it. When all recent tasks fit, they are not needed.
    IF @ready_since IS NOT NULL AND cardinality(@limited_tools) = 0 AND room > 0 THEN
        recent := ARRAY(
            SELECT id FROM {tasks} WHERE service = @node.service AND ready_at BETWEEN since AND now()
            ORDER BY ready_at LIMIT room + 1
        );
        has_all := cardinality(recent) <= room;
    END IF;
    IF has_all THEN
        candidates := ARRAY(
            SELECT id FROM {tasks}
            WHERE id = ANY (recent) AND (
                ready_at <= now() AND asleep IS NULL AND expires_at > now() AND (@tools IS NULL OR tool = ANY (@tools))
                AND coalesce(@busy_rooms[array_position(@busy_owners, owner)], 1) > 0
            ) IS TRUE
            FOR UPDATE SKIP LOCKED
        );
    END IF;

    -- Both loops skip through the queue's index from one value to the next, so their cost does not
    -- grow with the number of waiting tasks.
    WHILE room > 0 AND NOT has_all LOOP
        SELECT hashtextextended(tool, 0), tool INTO tool_key, tool_name FROM {tasks}
        WHERE hashtextextended(service, 0) = service_key AND hashtextextended(tool, 0) > tool_key
            AND ready_at >= since AND asleep IS NULL
        ORDER BY hashtextextended(tool, 0) LIMIT 1;
        EXIT WHEN NOT FOUND;
        CONTINUE WHEN tool_name <> ALL (@tools);

        tool_room := room;
        tool_turn := turn;
        tool_limit := @tool_limits[array_position(@limited_tools, tool_name COLLATE "C")];
        IF tool_limit IS NOT NULL THEN
            SELECT least(room, tool_limit - count(*)) INTO tool_room FROM {tasks}
            WHERE node IS NOT NULL AND service = @node.service AND tool = tool_name AND expires_at > now();
            tool_turn := coalesce((SELECT owner FROM {turns} WHERE service = service_key AND tool = tool_key), turn);
        END IF;

        owners := ARRAY[]::bigint[];
        owner_key := tool_turn;
        wrapped := false;
        WHILE cardinality(owners) < tool_room LOOP
            SELECT hashtextextended(owner, 0), owner INTO owner_key, owner_name FROM {tasks}
            WHERE hashtextextended(service, 0) = service_key AND hashtextextended(tool, 0) = tool_key
                AND hashtextextended(owner, 0) > owner_key
                AND ready_at BETWEEN since AND now() AND asleep IS NULL AND expires_at > now()
            ORDER BY hashtextextended(owner, 0) LIMIT 1;
            EXIT WHEN wrapped AND (NOT FOUND OR owner_key > tool_turn);
            IF NOT FOUND THEN
                wrapped := true;
                owner_key := lowest;
            ELSIF coalesce(@busy_rooms[array_position(@busy_owners, owner_name COLLATE "C")], 1) > 0 THEN
                any_wanted := true;
                IF @passes_locked THEN
                    PERFORM FROM {tasks}
                    WHERE hashtextextended(service, 0) = service_key AND hashtextextended(tool, 0) = tool_key
                        AND hashtextextended(owner, 0) = owner_key
                        AND ready_at BETWEEN since AND now() AND asleep IS NULL AND expires_at > now()
                    ORDER BY ready_at LIMIT 1 FOR UPDATE SKIP LOCKED;
                    CONTINUE WHEN NOT FOUND;
                END IF;
                owners := owners || owner_key;
            END IF;
        END LOOP;
        CONTINUE WHEN cardinality(owners) = 0;

        candidates := candidates || ARRAY(
            SELECT theirs.id FROM unnest(owners) WITH ORDINALITY waiting (key, place), LATERAL (
                SELECT id, row_number() OVER () AS round FROM (
                    SELECT id FROM {tasks}
                    WHERE hashtextextended(service, 0) = service_key AND hashtextextended(tool, 0) = tool_key
                        AND hashtextextended(owner, 0) = waiting.key
                        AND ready_at BETWEEN since AND now() AND asleep IS NULL AND expires_at > now()
                    ORDER BY ready_at LIMIT (tool_room - 1) / cardinality(owners) + 1 FOR UPDATE SKIP LOCKED
                ) oldest
            ) theirs
            ORDER BY theirs.round, waiting.place LIMIT tool_room
        );
    END LOOP;

    IF cardinality(candidates) > 0 THEN
        -- Across tools too, each owner's oldest task goes before anyone's second.
        SELECT array_agg(id ORDER BY round, key <= turn, key), (array_agg(key ORDER BY round DESC, key > turn, key DESC))[1]
        INTO chosen, owner_key
        FROM (
            SELECT * FROM (
                SELECT id, owner, hashtextextended(owner, 0) AS key,
                    row_number() OVER (PARTITION BY owner ORDER BY ready_at, id) AS round
                FROM {tasks} WHERE id = ANY (candidates) AND service = @node.service
            ) ranked
            WHERE round <= coalesce(@busy_rooms[array_position(@busy_owners, owner)], @owner_room)
            ORDER BY round, key <= turn, key LIMIT room
        ) best;
        turn := coalesce(owner_key, turn);

        -- A small task that has never run is returned whole, which saves its node two reads.
        RETURN QUERY
        UPDATE {tasks} t SET version = t.version + 1, updated_at = now(), node = @node.id, ready_at = NULL,
            message = CASE WHEN t.stalls IS NULL THEN t.message END, message_call = NULL,
            realm = coalesce(t.realm, @node.realm),
            -- 0.1.0 marked a rerun only by its message.
            lost_at = CASE WHEN t.setbacks IS NULL AND substr(t.message, 1, 13) = 'Running again' THEN t.ready_at ELSE t.lost_at END
        WHERE t.id = ANY (chosen)
        RETURNING t.id, --: id?
            t.attempt, --: count?
            t.owner, --: text?
            t.watcher, --: text?
            CASE WHEN t.version = 2 AND t.retry_of IS NULL AND octet_length(t.call) <= 16384 THEN t.call END AS call, --: utf8?
            t.tool, --: text?
            t.trace, --: utf8?
            t.repeatable, --: boolean
            (date_part('epoch', t.created_at) * 1000)::bigint AS created_at, --: bigint?
            (date_part('epoch', now()) * 1000)::bigint AS taken_at, --: bigint?
            t.ttl_ms, --: bigint?
            t.poll_interval_ms, --: bigint?
            NULL::bigint AS last_owner, --: signed?
            NULL::bigint AS next_ready_ms, --: bigint?
            NULL::bigint AS oldest_ready_at, --: bigint?
            false AS any_left, --: boolean
            false AS any_locked; --: boolean
    END IF;

    IF limited AND chosen IS NOT NULL THEN
        INSERT INTO {turns}
        SELECT service_key, 0, turn
        UNION ALL
        (
            SELECT DISTINCT ON (t.tool) service_key, hashtextextended(t.tool, 0), hashtextextended(t.owner, 0)
            FROM {tasks} t WHERE t.id = ANY (chosen) AND t.tool = ANY (@limited_tools)
            ORDER BY t.tool, array_position(chosen, t.id COLLATE "C") DESC
        )
        ON CONFLICT (service, tool) DO UPDATE SET owner = excluded.owner;
    END IF;

    out_last_owner := turn;
    SELECT floor(date_part('epoch', ready_at) * 1000) INTO out_oldest_ready_at FROM {tasks}
    WHERE service = @node.service AND ready_at BETWEEN since AND now() AND expires_at > now() ORDER BY ready_at LIMIT 1;
    out_any_left := FOUND;
    out_oldest_ready_at := coalesce(out_oldest_ready_at, floor(date_part('epoch', now()) * 1000));
    -- Even a write that is refused locks its row for a moment, and no hint follows it.
    out_any_locked := out_any_left AND (any_wanted AND chosen IS NULL OR EXISTS (
        SELECT FROM {tasks} WHERE hashtextextended(service, 0) = service_key AND asleep AND ready_at <= now()
    ));
    SELECT ceil(date_part('epoch', ready_at - now()) * 1000) INTO out_next_ready_ms
    FROM {tasks} WHERE service = @node.service AND ready_at > now() ORDER BY ready_at LIMIT 1;
    RETURN NEXT;
END

-- name: resume
-- given: wanted text?
-- Makes one ready task detached, for a caller that cannot hold it: the one wanted, or else the oldest.
UPDATE {tasks} t SET version = t.version + 1, updated_at = now(), ready_at = NULL, asleep = NULL,
    message = CASE WHEN t.stalls IS NULL THEN t.message END, message_call = NULL
WHERE t.id = coalesce(@wanted, (
        SELECT id FROM {tasks} WHERE service = @node.service AND ready_at <= now() AND expires_at > now()
        ORDER BY ready_at LIMIT 1 FOR UPDATE SKIP LOCKED
    ))
    -- Written as one test, so that the task is found by its id and not through the queue.
    AND (t.ready_at <= now() AND t.service = @node.service AND t.expires_at > now()) IS TRUE
RETURNING t.id, --: id
    t.watcher --: text?
