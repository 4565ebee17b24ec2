-- Written by release 0.1.0 and pg_dump, through record.js. Never edit it.


SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA recorded_schema;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_abandoned(me text, most bigint) RETURNS TABLE(_id text, _attempt bigint)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    in_touch interval;
    holder text := '';
    any_left boolean := false;
BEGIN
    SELECT seen_at - since INTO in_touch FROM "recorded_schema"."mcp_durable_tasks_nodes"
    WHERE id = me AND seen_at - since >= lease AND seen_at >= now() - lease / 2;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    -- Holders come from the tasks, so one that has lost its own row is found too.
    LOOP
        SELECT t.node INTO holder FROM "recorded_schema"."mcp_durable_tasks" t WHERE t.node > holder ORDER BY t.node LIMIT 1;
        EXIT WHEN NOT FOUND;
        CONTINUE WHEN EXISTS (
            SELECT FROM "recorded_schema"."mcp_durable_tasks_nodes" WHERE id = holder AND (seen_at + lease >= now() OR lease > in_touch)
        );
        RETURN QUERY SELECT t.id, t.attempt FROM "recorded_schema"."mcp_durable_tasks" t
        WHERE t.node = holder AND t.discard_after > now() LIMIT most;
        any_left := any_left OR FOUND;
    END LOOP;

    IF NOT any_left THEN
        DELETE FROM "recorded_schema"."mcp_durable_tasks_nodes" WHERE seen_at + lease < now() AND lease <= in_touch;
    END IF;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_answer(max_bytes bigint, ids text[], owners text[], sizes bigint[], firsts bigint[], lasts bigint[], keys bytea[], responses bytea[]) RETURNS TABLE(_entry bigint, _version bigint, _node text, _watcher text, _ready_for text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    UPDATE "recorded_schema"."mcp_durable_tasks" t SET version = t.version + 1, updated_at = now(), (answers, exchange_bytes, status, ready_at) = (
        SELECT array_agg(coalesce(q.fresh, q.answer) ORDER BY q.place),
            t.exchange_bytes + sum(octet_length(q.fresh)),
            CASE WHEN bool_and(q.answer <> '' OR q.fresh IS NOT NULL) THEN 'working' ELSE t.status END,
            coalesce(t.ready_at, CASE
                WHEN bool_and(q.answer <> '' OR q.fresh IS NOT NULL)
                    AND t.node IS NULL AND t.continuation IS NOT NULL
                THEN now()
            END)
        FROM (
            SELECT place, answer, CASE
                WHEN answer = '' THEN responses[firsts[n] - 1 + array_position(keys[firsts[n]:lasts[n]], key)]
            END AS fresh
            FROM unnest(t.question_keys, t.answers) WITH ORDINALITY AS asked (key, answer, place)
            OFFSET 0
        ) q
    )
    FROM generate_series(1, cardinality(ids)) n
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.owner = owners[n] AND t.expires_at > now()
        AND t.exchange_bytes + sizes[n] <= max_bytes
        AND EXISTS (
            SELECT FROM unnest(array_positions(t.answers, ''::bytea)) open
            WHERE t.question_keys[open] = ANY (keys[firsts[n]:lasts[n]])
        )
    RETURNING n::bigint, t.version, t.node, t.watcher, CASE WHEN t.ready_at IS NOT NULL THEN t.service END;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_ask(max_questions bigint, max_bytes bigint, ids text[], attempts bigint[], continuations bytea[], delays bigint[], sizes bigint[], firsts bigint[], lasts bigint[], keys bytea[], requests bytea[]) RETURNS TABLE(_entry bigint, _version bigint, _node text, _watcher text, _ready_for text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    UPDATE "recorded_schema"."mcp_durable_tasks" t SET version = t.version + 1, updated_at = now(),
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
    FROM generate_series(1, cardinality(ids)) n
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.attempt = attempts[n] AND t.expires_at > now() AND (t.question_keys && keys[firsts[n]:lasts[n]]) IS NOT TRUE
        AND coalesce(cardinality(t.question_keys), 0) + lasts[n] - firsts[n] < max_questions
        AND coalesce(t.exchange_bytes, 0) + sizes[n] <= max_bytes
    RETURNING n::bigint, t.version, t.node, t.watcher, CASE WHEN t.ready_at IS NOT NULL THEN t.service END;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_beat(me text, my_service text, accepts boolean, lease_ms bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO "recorded_schema"."mcp_durable_tasks_nodes" AS mine (id, service, accepting, lease, seen_at, since)
    VALUES (me, my_service, accepts, lease_ms * interval '1 ms', now(), now())
    ON CONFLICT (id) DO UPDATE SET accepting = accepts, seen_at = greatest(mine.seen_at, now()),
        since = CASE WHEN mine.seen_at < now() - mine.lease / 2 THEN now() ELSE mine.since END;
    RETURN EXISTS (SELECT FROM "recorded_schema"."mcp_durable_tasks_nodes" WHERE seen_at + lease < now());
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_by_index() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
    AS $$
BEGIN
    PERFORM set_config(setting, 'off', true) FROM unnest(ARRAY['enable_seqscan', 'enable_bitmapscan', 'jit']) setting;
    RETURN true;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_cancel(ids text[], owners text[]) RETURNS TABLE(_entry bigint, _version bigint, _node text, _watcher text, _ready_for text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    UPDATE "recorded_schema"."mcp_durable_tasks" t SET status = 'cancelled', message = NULL, expires_at = NULL, node = NULL, ready_at = NULL, version = t.version + 1, updated_at = now()
    FROM generate_series(1, cardinality(ids)) n
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.owner = owners[n] AND t.expires_at > now()
    RETURNING n::bigint, t.version, t.node, t.watcher, CASE WHEN t.ready_at IS NOT NULL THEN t.service END;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_create(my_service text, me text, ids text[], owners text[], tools text[], calls bytea[], traces bytea[], held bigint[], repeatables bigint[], ttls bigint[], polls bigint[], keys bytea[]) RETURNS TABLE(_entry bigint, _created_at bigint)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    RETURN QUERY
    WITH made AS (INSERT INTO "recorded_schema"."mcp_durable_tasks" (
        id, owner, service, node, tool, call, trace, repeatable, poll_interval_ms,
        ttl_ms, expires_at, discard_after, idempotency_key
    )
    SELECT ids[n], owners[n], my_service, CASE WHEN held[n] = 1 THEN me END, tools[n], calls[n],
        nullif(traces[n], ''), repeatables[n] = 1, polls[n], nullif(ttls[n], 0),
        coalesce(now() + nullif(ttls[n], 0) * interval '1 ms', 'infinity'),
        coalesce(now() + nullif(ttls[n], 0) * interval '2 ms', 'infinity'),
        nullif(keys[n], '')
    FROM generate_series(1, cardinality(ids)) n)
    SELECT NULL::bigint, (date_part('epoch', now()) * 1000)::bigint;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_create_once(my_service text, me text, ids text[], owners text[], tools text[], calls bytea[], traces bytea[], held bigint[], repeatables bigint[], ttls bigint[], polls bigint[], keys bytea[]) RETURNS TABLE(_entry bigint, _id text, _same_call boolean)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    DELETE FROM "recorded_schema"."mcp_durable_tasks" t
    WHERE t.idempotency_key = ANY (array_remove(keys, '')) AND t.discard_after <= now();

    INSERT INTO "recorded_schema"."mcp_durable_tasks" (
        id, owner, service, node, tool, call, trace, repeatable, poll_interval_ms,
        ttl_ms, expires_at, discard_after, idempotency_key
    )
    SELECT ids[n], owners[n], my_service, CASE WHEN held[n] = 1 THEN me END, tools[n], calls[n],
        nullif(traces[n], ''), repeatables[n] = 1, polls[n], nullif(ttls[n], 0),
        coalesce(now() + nullif(ttls[n], 0) * interval '1 ms', 'infinity'),
        coalesce(now() + nullif(ttls[n], 0) * interval '2 ms', 'infinity'),
        nullif(keys[n], '')
    FROM generate_series(1, cardinality(ids)) n
    ON CONFLICT DO NOTHING;

    -- A new statement, so it sees a rival's row that the insert had to wait for.
    RETURN QUERY
    SELECT n::bigint, t.id, t.tool = tools[n] AND t.call = calls[n]
    FROM generate_series(1, cardinality(ids)) n, "recorded_schema"."mcp_durable_tasks" t
    WHERE keys[n] = '' AND t.id = ANY (ARRAY[ids[n]])
    UNION ALL
    SELECT n::bigint, t.id, t.tool = tools[n] AND t.call = calls[n]
    FROM generate_series(1, cardinality(ids)) n, LATERAL (
        SELECT * FROM "recorded_schema"."mcp_durable_tasks" WHERE idempotency_key = keys[n] LIMIT 1
    ) t;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_delete(ids text[], owners text[]) RETURNS TABLE(_entry bigint, _version bigint, _node text, _watcher text, _ready_for text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    DELETE FROM "recorded_schema"."mcp_durable_tasks" t
    USING generate_series(1, cardinality(ids)) n
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.owner = owners[n] AND t.discard_after > now()
    RETURNING n::bigint, t.version + 1, t.node, t.watcher, NULL::text;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_expire(error bytea, cause bytea, ids text[]) RETURNS TABLE(_entry bigint, _version bigint, _node text, _watcher text, _ready_for text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    UPDATE "recorded_schema"."mcp_durable_tasks" t SET status = 'failed', outcome = error, message = cause, expires_at = NULL, node = NULL, ready_at = NULL, version = t.version + 1, updated_at = now()
    FROM generate_series(1, cardinality(ids)) n
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.expires_at <= now()
    RETURNING n::bigint, t.version, t.node, t.watcher, CASE WHEN t.ready_at IS NOT NULL THEN t.service END;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_extend(ids text[], attempts bigint[], ttls bigint[]) RETURNS TABLE(_entry bigint, _version bigint, _node text, _watcher text, _ready_for text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    UPDATE "recorded_schema"."mcp_durable_tasks" t SET ttl_ms = nullif(ttls[n], 0), version = t.version + 1, updated_at = now(),
        expires_at = coalesce(t.created_at + nullif(ttls[n], 0) * interval '1 ms', 'infinity'),
        discard_after = coalesce(t.created_at + nullif(ttls[n], 0) * interval '2 ms', 'infinity')
    FROM generate_series(1, cardinality(ids)) n
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.attempt = attempts[n] AND t.expires_at > now() AND t.ttl_ms IS NOT NULL AND (ttls[n] = 0 OR ttls[n] > t.ttl_ms)
    RETURNING n::bigint, t.version, t.node, t.watcher, CASE WHEN t.ready_at IS NOT NULL THEN t.service END;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_finish(ids text[], attempts bigint[], failed bigint[], outcomes bytea[], messages bytea[]) RETURNS TABLE(_entry bigint, _version bigint, _node text, _watcher text, _ready_for text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    UPDATE "recorded_schema"."mcp_durable_tasks" t SET status = CASE WHEN failed[n] = 1 THEN 'failed' ELSE 'completed' END,
        outcome = outcomes[n], message = nullif(messages[n], ''), expires_at = NULL, node = NULL, ready_at = NULL, version = t.version + 1, updated_at = now()
    FROM generate_series(1, cardinality(ids)) n
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.attempt = attempts[n] AND t.expires_at > now()
    RETURNING n::bigint, t.version, t.node, t.watcher, CASE WHEN t.ready_at IS NOT NULL THEN t.service END;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_is_served(wanted text) RETURNS boolean
    LANGUAGE sql
    AS $$
    SELECT EXISTS (SELECT FROM "recorded_schema"."mcp_durable_tasks_nodes" WHERE service = wanted AND accepting AND seen_at + lease >= now())
$$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_leave(me text) RETURNS bigint
    LANGUAGE sql
    AS $$
    WITH gone AS (DELETE FROM "recorded_schema"."mcp_durable_tasks_nodes" WHERE id = me RETURNING id) SELECT count(*) FROM gone
$$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_origin(room bigint, ids text[]) RETURNS TABLE(_entry bigint, _bytes bigint, _repeatable boolean, _reruns bigint, _service text, _tool text, _node text, _trace bytea, _call bytea, _continuation bytea)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    SELECT n::bigint, s.bytes, t.repeatable, coalesce(t.reruns, 0), t.service, t.tool, t.node, t.trace,
        CASE WHEN s.bytes <= room THEN t.call END, CASE WHEN s.bytes <= room THEN t.continuation END
    FROM generate_series(1, cardinality(ids)) n, "recorded_schema"."mcp_durable_tasks" t,
        LATERAL (SELECT octet_length(t.call)::bigint + coalesce(octet_length(t.continuation), 0) AS bytes) s
    WHERE t.id = ANY (ARRAY[ids[n]]);
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_read(me text, room bigint, ids text[]) RETURNS TABLE(_entry bigint, _bytes bigint, _owner text, _status text, _version bigint, _attempt bigint, _created_at bigint, _updated_at bigint, _ttl_ms bigint, _poll_interval_ms bigint, _remaining_ms bigint, _mine boolean, _watched boolean, _waiting_for text, _message bytea, _outcome bytea, _question_keys bytea[], _questions bytea[], _answers bytea[])
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    SELECT n::bigint,
        coalesce(t.exchange_bytes, 0) + coalesce(octet_length(t.outcome), 0)
        + coalesce(octet_length(t.message), 0),
        t.owner, t.status, t.version, t.attempt,
        (date_part('epoch', t.created_at) * 1000)::bigint, (date_part('epoch', t.updated_at) * 1000)::bigint, t.ttl_ms, t.poll_interval_ms,
        CASE WHEN t.expires_at < 'infinity' THEN ceil(date_part('epoch', t.expires_at - now()) * 1000)::bigint END,
        t.node = me, t.watcher = me OR t.watcher = '*', CASE WHEN t.ready_at <= now() THEN t.service END,
        CASE WHEN octet_length(t.message) <= room THEN t.message END,
        CASE WHEN octet_length(t.outcome) <= room THEN t.outcome END,
        CASE WHEN t.exchange_bytes <= room THEN t.question_keys END,
        CASE WHEN t.exchange_bytes <= room THEN t.questions END,
        CASE WHEN t.exchange_bytes <= room THEN t.answers END
    FROM generate_series(1, cardinality(ids)) n, "recorded_schema"."mcp_durable_tasks" t
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.discard_after > now();
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_redeem(ids text[], readers bytea[], expiries_ms bigint[]) RETURNS TABLE(_entry bigint)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    WITH won AS (
        INSERT INTO "recorded_schema"."mcp_durable_tasks_used" AS u (id, reader, expires_at)
        SELECT e.id, e.reader, to_timestamp(e.ms / 1000) FROM unnest(ids, readers, expiries_ms) e (id, reader, ms)
        WHERE to_timestamp(e.ms / 1000) > now() - interval '55 minutes'
        ON CONFLICT (id) DO UPDATE SET reader = u.reader WHERE u.reader = excluded.reader
        RETURNING u.id
    )
    SELECT array_position(ids, won.id COLLATE "C")::bigint FROM won;

    -- Forgetting more than it remembers keeps the table small with no sweep.
    DELETE FROM "recorded_schema"."mcp_durable_tasks_used" WHERE id = ANY (ARRAY(
        SELECT id FROM "recorded_schema"."mcp_durable_tasks_used" WHERE expires_at < now() - interval '1 hour'
        ORDER BY expires_at LIMIT 2 * cardinality(ids) + 16 FOR UPDATE SKIP LOCKED
    ));
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_requeue(ids text[], attempts bigint[], lost bigint[], messages bytea[]) RETURNS TABLE(_entry bigint, _version bigint, _node text, _watcher text, _ready_for text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    UPDATE "recorded_schema"."mcp_durable_tasks" t SET node = NULL, ready_at = now(), attempt = t.attempt + 1, version = t.version + 1, updated_at = now(),
        reruns = coalesce(t.reruns, 0) + lost[n], message = coalesce(nullif(messages[n], ''), t.message)
    FROM generate_series(1, cardinality(ids)) n
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.attempt = attempts[n] AND t.expires_at > now()
    RETURNING n::bigint, t.version, t.node, t.watcher, CASE WHEN t.ready_at IS NOT NULL THEN t.service END;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_resume(my_service text, wanted text) RETURNS TABLE(_id text, _watcher text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    UPDATE "recorded_schema"."mcp_durable_tasks" t SET ready_at = NULL, message_call = NULL, version = t.version + 1, updated_at = now()
    WHERE t.ready_at <= now() AND t.service = my_service AND t.expires_at > now() AND t.id = coalesce(wanted, (
        SELECT id FROM "recorded_schema"."mcp_durable_tasks" WHERE service = my_service AND ready_at <= now() AND expires_at > now()
        ORDER BY ready_at LIMIT 1 FOR UPDATE SKIP LOCKED
    ))
    RETURNING t.id, t.watcher;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_ring(offered bytea, rotate boolean, until_ms bigint) RETURNS TABLE(_secret bytea, _keep_until bigint, _created_at bigint)
    LANGUAGE plpgsql
    AS $$
DECLARE
    newest bigint;
    needed timestamptz := to_timestamp(until_ms / 1000) + interval '1 hour';
BEGIN
    -- No key may be deleted between being found the newest and being promised for longer.
    PERFORM pg_advisory_xact_lock(hashtextextended('mcp-durable keys recorded_schema.mcp_durable_tasks', 0));
    SELECT coalesce(max(generation), 0) INTO newest FROM "recorded_schema"."mcp_durable_tasks_keys";
    IF offered IS NOT NULL AND (newest = 0 OR rotate) AND NOT EXISTS (SELECT FROM "recorded_schema"."mcp_durable_tasks_keys" WHERE secret = offered) THEN
        newest := newest + 1;
        INSERT INTO "recorded_schema"."mcp_durable_tasks_keys" (generation, secret) VALUES (newest, offered) ON CONFLICT DO NOTHING;
    END IF;
    UPDATE "recorded_schema"."mcp_durable_tasks_keys" SET keep_until = needed + interval '1 hour' WHERE generation = newest AND keep_until < needed;
    DELETE FROM "recorded_schema"."mcp_durable_tasks_keys" WHERE generation < newest AND keep_until < now();

    RETURN QUERY SELECT secret, (date_part('epoch', keep_until) * 1000)::bigint, (date_part('epoch', created_at) * 1000)::bigint FROM "recorded_schema"."mcp_durable_tasks_keys" ORDER BY generation DESC;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_set_message(me text, ids text[], attempts bigint[], calls bigint[], messages bytea[]) RETURNS TABLE(_entry bigint, _version bigint, _node text, _watcher text, _ready_for text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    UPDATE "recorded_schema"."mcp_durable_tasks" t SET message = messages[n], version = t.version + 1, updated_at = now(),
        message_call = CASE WHEN t.node = me THEN calls[n] ELSE t.message_call END
    FROM generate_series(1, cardinality(ids)) n
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.attempt = attempts[n] AND t.expires_at > now() AND (t.node = me AND t.message_call >= calls[n]) IS NOT TRUE
    RETURNING n::bigint, t.version, t.node, t.watcher, CASE WHEN t.ready_at IS NOT NULL THEN t.service END;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_survey(me text, my_service text, soon_ms bigint, ids text[]) RETURNS TABLE(_id text, _version bigint, _attempt bigint, _remaining_ms bigint, _owner_if_mine text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    SELECT t.id, t.version, t.attempt, CASE WHEN t.expires_at < 'infinity' THEN ceil(date_part('epoch', t.expires_at - now()) * 1000)::bigint END, t.owner
    FROM "recorded_schema"."mcp_durable_tasks" t WHERE t.node = me AND t.discard_after > now();

    RETURN QUERY
    SELECT t.id, t.version, t.attempt, NULL::bigint, NULL::text
    FROM generate_series(1, cardinality(ids)) n, "recorded_schema"."mcp_durable_tasks" t
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.node IS DISTINCT FROM me;

    PERFORM FROM "recorded_schema"."mcp_durable_tasks" t
    WHERE t.service = my_service AND t.ready_at <= now() + soon_ms * interval '1 ms' AND t.expires_at > now()
    LIMIT 1;
    IF FOUND THEN
        RETURN NEXT;
    END IF;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_sweep(most bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    swept bigint;
    stragglers bigint;
BEGIN
    DELETE FROM "recorded_schema"."mcp_durable_tasks" WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM "recorded_schema"."mcp_durable_tasks" WHERE node IS NULL AND discard_after <= now()
        ORDER BY discard_after LIMIT most FOR UPDATE SKIP LOCKED
    ));
    GET DIAGNOSTICS swept = ROW_COUNT;
    IF swept = most THEN
        RETURN swept;
    END IF;

    -- Tasks still held when the last node died.
    DELETE FROM "recorded_schema"."mcp_durable_tasks" WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM "recorded_schema"."mcp_durable_tasks" WHERE node IS NOT NULL AND discard_after <= now()
        ORDER BY node LIMIT most - swept FOR UPDATE SKIP LOCKED
    ));
    GET DIAGNOSTICS stragglers = ROW_COUNT;
    RETURN swept + stragglers;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_take(me text, my_service text, full_owners text[], most bigint) RETURNS TABLE(_id text, _attempt_or_wait_ms bigint, _owner text, _watcher text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    UPDATE "recorded_schema"."mcp_durable_tasks" t SET node = me, ready_at = NULL, message_call = NULL, version = t.version + 1, updated_at = now()
    WHERE t.id = ANY (ARRAY(
        SELECT id FROM "recorded_schema"."mcp_durable_tasks"
        WHERE service = my_service AND ready_at <= now() AND expires_at > now() AND owner <> ALL (full_owners)
        ORDER BY ready_at LIMIT most FOR UPDATE SKIP LOCKED
    ))
    RETURNING t.id, t.attempt, t.owner, t.watcher;

    -- One that is ready already was skipped for its lock, which even a refused write takes.
    RETURN QUERY
    SELECT NULL::text, greatest(ceil(date_part('epoch', t.ready_at - now()) * 1000)::bigint, 25), NULL::text, NULL::text
    FROM "recorded_schema"."mcp_durable_tasks" t
    WHERE t.service = my_service AND t.ready_at IS NOT NULL AND t.expires_at > now() AND t.owner <> ALL (full_owners)
    ORDER BY t.ready_at LIMIT 1;
END $$;

CREATE FUNCTION recorded_schema.mcp_durable_tasks_watch(me text, ids text[]) RETURNS TABLE(_entry bigint)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    UPDATE "recorded_schema"."mcp_durable_tasks" t SET watcher = CASE WHEN t.watcher IS NULL THEN me ELSE '*' END
    FROM generate_series(1, cardinality(ids)) n
    WHERE t.id = ANY (ARRAY[ids[n]]) AND t.expires_at IS NOT NULL AND coalesce(t.watcher, '') NOT IN (me, '*');
END $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE recorded_schema.mcp_durable_tasks (
    version bigint DEFAULT 1 NOT NULL,
    attempt bigint DEFAULT 1 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    discard_after timestamp with time zone NOT NULL,
    poll_interval_ms bigint NOT NULL,
    expires_at timestamp with time zone,
    ttl_ms bigint,
    repeatable boolean NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    status text DEFAULT 'working'::text NOT NULL COLLATE pg_catalog."C",
    node text COLLATE pg_catalog."C",
    service text NOT NULL COLLATE pg_catalog."C",
    tool text NOT NULL COLLATE pg_catalog."C",
    call bytea NOT NULL,
    outcome bytea,
    message bytea,
    message_call bigint,
    watcher text COLLATE pg_catalog."C",
    ready_at timestamp with time zone,
    reruns bigint,
    question_keys bytea[],
    questions bytea[],
    answers bytea[],
    exchange_bytes bigint,
    continuation bytea,
    trace bytea,
    idempotency_key bytea
)
WITH (autovacuum_vacuum_scale_factor='0.05');
ALTER TABLE ONLY recorded_schema.mcp_durable_tasks ALTER COLUMN call SET STORAGE EXTERNAL;
ALTER TABLE ONLY recorded_schema.mcp_durable_tasks ALTER COLUMN outcome SET STORAGE EXTERNAL;
ALTER TABLE ONLY recorded_schema.mcp_durable_tasks ALTER COLUMN message SET STORAGE EXTERNAL;
ALTER TABLE ONLY recorded_schema.mcp_durable_tasks ALTER COLUMN questions SET STORAGE EXTERNAL;
ALTER TABLE ONLY recorded_schema.mcp_durable_tasks ALTER COLUMN answers SET STORAGE EXTERNAL;
ALTER TABLE ONLY recorded_schema.mcp_durable_tasks ALTER COLUMN continuation SET STORAGE EXTERNAL;

CREATE TABLE recorded_schema.mcp_durable_tasks_keys (
    generation bigint NOT NULL,
    secret bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    keep_until timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE recorded_schema.mcp_durable_tasks_nodes (
    id text NOT NULL COLLATE pg_catalog."C",
    service text NOT NULL COLLATE pg_catalog."C",
    accepting boolean NOT NULL,
    lease interval NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    since timestamp with time zone NOT NULL
);

CREATE TABLE recorded_schema.mcp_durable_tasks_used (
    id text NOT NULL COLLATE pg_catalog."C",
    reader bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE recorded_schema.mcp_durable_tasks_version (
    version bigint NOT NULL
);

INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:02.469857+00', '2027-01-04 21:18:02.474137+00', '2027-01-06 21:18:02.469857+00', 1000, NULL, 86400000, false, '1j48k35nmrm4ae7l2ufqre7jh8e1o45v2kmbk', 'ada', 'completed', NULL, 'fixture-ef004bcc6021', 'raw', '\x7b226d6574686f64223a22746f6f6c732f63616c6c222c22706172616d73223a7b226e616d65223a22726177222c22617267756d656e7473223a7b226a736f6e223a227b5c22636f6e74656e745c223a5b5d2c5c22726573756c74547970655c223a5c22636f6d706c6574655c222c5c2273747275637475726564436f6e74656e745c223a7b5c227a5c223a312e31302c5c22615c223a31383434363734343037333730393535313631372c5c22735c223a5c225c5c75303030305c5c7530306539f09f98805c227d7d227d2c225f6d657461223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f70726f746f636f6c56657273696f6e223a22323032362d30372d3238222c22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f636c69656e744361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d7d7d7d7d', '\x7b22636f6e74656e74223a5b5d2c22726573756c7454797065223a22636f6d706c657465222c2273747275637475726564436f6e74656e74223a7b227a223a312e31302c2261223a31383434363734343037333730393535313631372c2273223a225c75303030305c7530306539f09f9880227d7d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:02.494479+00', '2027-01-04 21:18:02.497438+00', '2027-01-06 21:18:02.494479+00', 1000, NULL, 86400000, false, '1j48k35og9g0ldug4jekfnieg7kqqeomlv7oi', 'ada', 'failed', NULL, 'fixture-ef004bcc6021', 'fail', '\x7b226d6574686f64223a22746f6f6c732f63616c6c222c22706172616d73223a7b226e616d65223a226661696c222c22617267756d656e7473223a7b7d2c225f6d657461223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f70726f746f636f6c56657273696f6e223a22323032362d30372d3238222c22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f636c69656e744361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d7d7d7d7d', '\x7b22636f6465223a2d33323030312c226d657373616765223a226e6f2073746f636b222c2264617461223a7b226c656674223a307d7d', '\x6e6f2073746f636b', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:02.505339+00', '2027-01-04 21:18:02.555846+00', '2027-01-06 21:18:02.505339+00', 1000, NULL, 86400000, false, '1j48k35oovd05gkl35p2n5rp18ke4kvmaoq06', 'ada', 'cancelled', NULL, 'fixture-ef004bcc6021', 'charge', '\x7b226d6574686f64223a22746f6f6c732f63616c6c222c22706172616d73223a7b226e616d65223a22636861726765222c22617267756d656e7473223a7b226e616d65223a226e65766572227d2c225f6d657461223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f70726f746f636f6c56657273696f6e223a22323032362d30372d3238222c22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f636c69656e744361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d7d7d7d7d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (5, 3, '2027-01-04 21:18:02.518281+00', '2027-01-04 21:18:02.569821+00', '2027-01-06 21:18:02.518281+00', 1000, '2027-01-05 21:18:02.518281+00', 86400000, false, '1j48k35p70l30su84clc9qvgkv93s2gj9h42m', 'ada', 'input_required', NULL, 'fixture-ef004bcc6021', 'ask', '\x7b226d6574686f64223a22746f6f6c732f63616c6c222c22706172616d73223a7b226e616d65223a2261736b222c22617267756d656e7473223a7b227175657374696f6e73223a5b2246697273743f222c225365636f6e643f222c2254686972643f225d7d2c225f6d657461223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f70726f746f636f6c56657273696f6e223a22323032362d30372d3238222c22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f636c69656e744361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d7d7d7d7d', NULL, NULL, NULL, NULL, NULL, NULL, '{"\\x7131","\\x7132"}', '{"\\x7b226d6574686f64223a22656c696369746174696f6e2f637265617465222c22706172616d73223a7b226d657373616765223a2246697273743f222c22726571756573746564536368656d61223a7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226e616d65223a7b2274797065223a22737472696e67227d7d7d7d7d","\\x7b226d6574686f64223a22656c696369746174696f6e2f637265617465222c22706172616d73223a7b226d657373616765223a225365636f6e643f222c22726571756573746564536368656d61223a7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226e616d65223a7b2274797065223a22737472696e67227d7d7d7d7d"}', '{"\\x7b22616374696f6e223a22616363657074222c22636f6e74656e74223a7b226e616d65223a226f6e65227d7d","\\x"}', 323, '\x7b227374617465223a227b5c22626567616e5c223a5c226265666f72655c222c5c22616e73776572735c223a5b5c226f6e655c225d7d222c226b657973223a5b5b227132222c226e657874225d5d2c227370617265223a5b5d2c2269646c65223a302c227265737461727473223a307d', NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (1, 1, '2027-01-04 21:18:02.59689+00', '2027-01-04 21:18:02.59689+00', '2027-01-06 21:18:02.59689+00', 1000, '2027-01-05 21:18:02.59689+00', 86400000, true, '1j48k35rkab3lt9qhncb4v13t7b721p8sie5n', 'ada', 'working', '1j48k35mljv4qipih4eo4dq0pa4at2co899pb', 'fixture-ef004bcc6021', 'look', '\x7b226d6574686f64223a22746f6f6c732f63616c6c222c22706172616d73223a7b226e616d65223a226c6f6f6b222c22617267756d656e7473223a7b226e616d65223a226c6f6f6b227d2c225f6d657461223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f70726f746f636f6c56657273696f6e223a22323032362d30372d3238222c22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f636c69656e744361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d7d7d7d7d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (1, 1, '2027-01-04 21:18:02.600546+00', '2027-01-04 21:18:02.600546+00', '2027-01-06 21:18:02.600546+00', 1000, '2027-01-05 21:18:02.600546+00', 86400000, true, '1j48k35rnpn0d07hjf9an229s7cuhsp53lh0v', 'ada', 'working', '1j48k35mljv4qipih4eo4dq0pa4at2co899pb', 'fixture-ef004bcc6021', 'set', '\x7b226d6574686f64223a22746f6f6c732f63616c6c222c22706172616d73223a7b226e616d65223a22736574222c22617267756d656e7473223a7b226e616d65223a22736574227d2c225f6d657461223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f70726f746f636f6c56657273696f6e223a22323032362d30372d3238222c22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f636c69656e744361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d7d7d7d7d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (1, 1, '2027-01-04 21:18:02.604884+00', '2027-01-04 21:18:02.604884+00', '2027-01-06 21:18:02.604884+00', 1000, '2027-01-05 21:18:02.604884+00', 86400000, false, '1j48k35rs4c654kd752v8an1ig33bqgd5q4av', 'ada', 'working', '1j48k35mljv4qipih4eo4dq0pa4at2co899pb', 'fixture-ef004bcc6021', 'charge', '\x7b226d6574686f64223a22746f6f6c732f63616c6c222c22706172616d73223a7b226e616d65223a22636861726765222c22617267756d656e7473223a7b226e616d65223a22636861726765227d2c225f6d657461223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f70726f746f636f6c56657273696f6e223a22323032362d30372d3238222c22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f636c69656e744361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d7d7d7d7d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (3, 2, '2027-01-04 21:18:02.592046+00', '2027-01-04 21:18:02.630932+00', '2027-01-06 21:18:02.592046+00', 1000, '2027-01-05 21:18:02.592046+00', 86400000, false, '1j48k35rfgc54265n6jvn00a6o3vgtn56c84l', 'ada', 'working', NULL, 'fixture-ef004bcc6021', 'ask', '\x7b226d6574686f64223a22746f6f6c732f63616c6c222c22706172616d73223a7b226e616d65223a2261736b222c22617267756d656e7473223a7b227175657374696f6e73223a5b224f6e6c793f225d7d2c225f6d657461223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f70726f746f636f6c56657273696f6e223a22323032362d30372d3238222c22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f636c69656e744361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d7d7d7d7d', NULL, NULL, NULL, NULL, '2027-01-04 21:18:02.630932+00', NULL, '{"\\x7131"}', '{"\\x7b226d6574686f64223a22656c696369746174696f6e2f637265617465222c22706172616d73223a7b226d657373616765223a224f6e6c793f222c22726571756573746564536368656d61223a7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226e616d65223a7b2274797065223a22737472696e67227d7d7d7d7d"}', '{"\\x7b22616374696f6e223a22616363657074222c22636f6e74656e74223a7b226e616d65223a226c617465227d7d"}', 183, '\x7b227374617465223a227b5c22626567616e5c223a5c226265666f72655c222c5c22616e73776572735c223a5b5d7d222c226b657973223a5b5b227131222c226e657874225d5d2c227370617265223a5b5d2c2269646c65223a302c227265737461727473223a307d', NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 2, '2027-01-04 21:18:02.719932+00', '2027-01-04 21:18:02.723379+00', '2027-01-06 21:18:02.719932+00', 1000, '2027-01-05 21:18:02.719932+00', 86400000, true, '1j48k35vbq253rud4h07pu1f83i1khpj8s74u', 'ada', 'input_required', NULL, 'mcp-durable-demo-e3b0c44298fc', 'greet', '\x7b226d6574686f64223a22746f6f6c732f63616c6c222c22706172616d73223a7b226e616d65223a226772656574222c22617267756d656e7473223a7b7d2c225f6d657461223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f70726f746f636f6c56657273696f6e223a22323032362d30372d3238222c22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f636c69656e744361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d7d7d7d7d', NULL, NULL, NULL, NULL, NULL, NULL, '{"\\x6e616d65"}', '{"\\x7b226d6574686f64223a22656c696369746174696f6e2f637265617465222c22706172616d73223a7b226d6f6465223a22666f726d222c226d657373616765223a225768617420697320796f7572206e616d653f222c0a22726571756573746564536368656d61223a7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226e616d65223a7b2274797065223a22737472696e67227d7d2c227265717569726564223a5b226e616d65225d7d7d7d"}', '{"\\x"}', 188, '\x6e756c6c', NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (3, 1, '2027-01-04 21:18:02.816778+00', '2027-01-04 21:18:02.925171+00', '2027-01-06 21:18:02.816778+00', 1000, NULL, 86400000, true, '1j48k3624dc46p164ea9sj02b5unsi814ocs0', 'ada', 'completed', NULL, 'shop', 'stocktake', '\x7b22617267756d656e7473223a7b227368656c766573223a317d2c226361706162696c6974696573223a7b22657874656e73696f6e73223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f7461736b73223a7b7d7d2c22656c696369746174696f6e223a7b7d7d7d', '\x7b22726573756c7454797065223a22636f6d706c657465222c22636f6e74656e74223a5b7b2274797065223a2274657874222c2274657874223a22636f756e7465642031207368656c766573227d5d2c2269734572726f72223a66616c73657d', NULL, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 2, '2027-01-04 21:18:02.972098+00', '2027-01-04 21:18:02.976839+00', '2027-01-06 21:18:02.972098+00', 1000, '2027-01-05 21:18:02.972098+00', 86400000, false, '1j48k3672g85qfam1mol3m01oec63a5pl3i9l', 'ada', 'input_required', NULL, 'shop', 'refund', '\x7b22617267756d656e7473223a7b226e616d65223a226c616d70227d2c226361706162696c6974696573223a7b22657874656e73696f6e73223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f7461736b73223a7b7d7d2c22656c696369746174696f6e223a7b7d7d7d', NULL, NULL, NULL, NULL, NULL, NULL, '{"\\x617070726f7665"}', '{"\\x7b226d6574686f64223a22656c696369746174696f6e2f637265617465222c22706172616d73223a7b226d657373616765223a22526566756e64203430302063656e74733f222c226d6f6465223a22666f726d222c22726571756573746564536368656d61223a7b2270726f70657274696573223a7b7d2c2274797065223a226f626a656374227d7d7d"}', '{"\\x"}', 145, '\x343030', NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.015714+00', '2027-01-04 21:18:03.017988+00', '2027-01-06 21:18:03.015714+00', 1000, '2027-01-05 21:18:03.015714+00', 86400000, false, '1j48k368d522l89er5lslr41mek6h8nhhltgp', 'ada', 'input_required', '1j48k361i3s3oj6g6r3tb6rs282j53vrraro1', 'shop', 'order', '\x7b22617267756d656e7473223a7b226e616d65223a226465736b227d2c226361706162696c6974696573223a7b22657874656e73696f6e73223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f7461736b73223a7b7d7d2c22656c696369746174696f6e223a7b7d7d7d', NULL, NULL, NULL, NULL, NULL, NULL, '{"\\x636f6e6669726d"}', '{"\\x7b226d6574686f64223a22656c696369746174696f6e2f637265617465222c22706172616d73223a7b226d657373616765223a224f72646572206465736b3f222c226d6f6465223a22666f726d222c22726571756573746564536368656d61223a7b2270726f70657274696573223a7b7d2c2274797065223a226f626a656374227d7d7d"}', '{"\\x"}', 139, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.106528+00', '2027-01-04 21:18:03.110098+00', '2027-01-06 21:18:03.106528+00', 1000, '2027-01-05 21:18:03.106528+00', 86400000, true, '1j48k36b5su7667p0h27ilveo7tbohh3bjogb', 'ada', 'working', '1j48k361i3s3oj6g6r3tb6rs282j53vrraro1', 'shop', 'stocktake', '\x7b22617267756d656e7473223a7b227368656c766573223a31307d2c226361706162696c6974696573223a7b22657874656e73696f6e73223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f7461736b73223a7b7d7d2c22656c696369746174696f6e223a7b7d7d7d', NULL, '\x7368656c662031', 20, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (3, 2, '2027-01-04 21:18:03.058738+00', '2027-01-04 21:18:03.15531+00', '2027-01-06 21:18:03.058738+00', 1000, '2027-01-05 21:18:03.058738+00', 86400000, false, '1j48k369na9518l4cfrolub4sdpejg5d9mnia', 'ada', 'working', NULL, 'shop', 'refund', '\x7b22617267756d656e7473223a7b226e616d65223a226368616972227d2c226361706162696c6974696573223a7b22657874656e73696f6e73223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f7461736b73223a7b7d7d2c22656c696369746174696f6e223a7b7d7d7d', NULL, NULL, NULL, NULL, '2027-01-04 21:18:03.15531+00', NULL, '{"\\x617070726f7665"}', '{"\\x7b226d6574686f64223a22656c696369746174696f6e2f637265617465222c22706172616d73223a7b226d657373616765223a22526566756e64203530302063656e74733f222c226d6f6465223a22666f726d222c22726571756573746564536368656d61223a7b2270726f70657274696573223a7b7d2c2274797065223a226f626a656374227d7d7d"}', '{"\\x7b22616374696f6e223a22616363657074222c22636f6e74656e74223a7b7d7d"}', 177, '\x353030', NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.577698+00', '2027-01-04 21:18:03.588474+00', '2126-12-11 21:18:03.577698+00', 1000, NULL, 1576800000000, false, '1j48k36phl83i9l7v9v3s0tpc0g0nqa6mskup', 'ada', 'completed', NULL, 'library', 'echo', '\x7b227a6970223a7b7d2c2261223a7b7d7d', '\x7b227a6970223a7b7d2c2261223a7b7d7d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (3, 1, '2027-01-04 21:18:03.475238+00', '2027-01-04 21:18:03.48834+00', '2027-01-06 21:18:03.475238+00', 1000, NULL, 86400000, true, '1j48k36ma4o7gvnaui9v055t5520tvvar577h', 'local', 'completed', NULL, 'example', 'slow_compute', '\x7b22617267756d656e7473223a7b227365636f6e6473223a307d2c226361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d2c22657874656e73696f6e73223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f7461736b73223a7b7d7d7d7d', '\x7b22636f6e74656e74223a5b7b2274797065223a2274657874222c2274657874223a22776f726b20697320646f6e65227d5d2c22726573756c7454797065223a22636f6d706c657465227d', NULL, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 2, '2027-01-04 21:18:03.497674+00', '2027-01-04 21:18:03.50091+00', '2027-01-06 21:18:03.497674+00', 1000, '2027-01-05 21:18:03.497674+00', 86400000, false, '1j48k36n3h84j3mbr6d7u6f08mp0ljekgopvl', 'local', 'input_required', NULL, 'example', 'confirm_delete', '\x7b22617267756d656e7473223a7b2266696c656e616d65223a22612e747874227d2c226361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d2c22657874656e73696f6e73223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f7461736b73223a7b7d7d7d7d', NULL, NULL, NULL, NULL, NULL, NULL, '{"\\x313a73757265"}', '{"\\x7b226d6574686f64223a22656c696369746174696f6e2f637265617465222c22706172616d73223a7b226d657373616765223a2244656c65746520612e7478743f222c22726571756573746564536368656d61223a7b2274797065223a226f626a656374222c2270726f70657274696573223a7b22636f6e6669726d223a7b2274797065223a22626f6f6c65616e227d7d7d2c226d6f6465223a22666f726d227d7d"}', '{"\\x"}', 168, '\x7b22726f756e64223a317d', NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.506807+00', '2027-01-04 21:18:03.515069+00', '2027-01-06 21:18:03.506807+00', 1000, '2027-01-05 21:18:03.506807+00', 86400000, false, '1j48k36ncag5bipkkquagv8mfpb83tu0hmm8v', 'local', 'input_required', '1j48k36jm5841tp7cogf97cq5vtdds1ul6b59', 'example', 'multi_input', '\x7b22617267756d656e7473223a7b7d2c226361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d2c22657874656e73696f6e73223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f7461736b73223a7b7d7d7d7d', NULL, NULL, NULL, NULL, NULL, NULL, '{"\\x302e313a77686f","\\x302e313a73757265"}', '{"\\x7b226d6574686f64223a22656c696369746174696f6e2f637265617465222c22706172616d73223a7b226d657373616765223a22596f7572206e616d653f222c22726571756573746564536368656d61223a7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226e616d65223a7b2274797065223a22737472696e67227d7d7d2c226d6f6465223a22666f726d227d7d","\\x7b226d6574686f64223a22656c696369746174696f6e2f637265617465222c22706172616d73223a7b226d657373616765223a22476f206f6e3f222c22726571756573746564536368656d61223a7b2274797065223a226f626a656374222c2270726f70657274696573223a7b22636f6e6669726d223a7b2274797065223a22626f6f6c65616e227d7d7d2c226d6f6465223a22666f726d227d7d"}', '{"\\x","\\x"}', 325, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.530927+00', '2027-01-04 21:18:03.532453+00', '2027-01-06 21:18:03.530927+00', 1000, '2027-01-05 21:18:03.530927+00', 86400000, true, '1j48k36o3og223ibr4prl1q9qkt93j10l1qr0', 'local', 'working', '1j48k36jm5841tp7cogf97cq5vtdds1ul6b59', 'example', 'slow_compute', '\x7b22617267756d656e7473223a7b227365636f6e6473223a312c226c6162656c223a22726572756e227d2c226361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d2c22657874656e73696f6e73223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f7461736b73223a7b7d7d7d7d', NULL, '\x636f6d707574696e6720726572756e', 17, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (3, 2, '2027-01-04 21:18:03.521077+00', '2027-01-04 21:18:03.559838+00', '2027-01-06 21:18:03.521077+00', 1000, '2027-01-05 21:18:03.521077+00', 86400000, false, '1j48k36nq007q82k2bv4bnre0a49sjgd14ffk', 'local', 'working', NULL, 'example', 'confirm_delete', '\x7b22617267756d656e7473223a7b2266696c656e616d65223a22622e747874227d2c226361706162696c6974696573223a7b22656c696369746174696f6e223a7b7d2c22657874656e73696f6e73223a7b22696f2e6d6f64656c636f6e7465787470726f746f636f6c2f7461736b73223a7b7d7d7d7d', NULL, NULL, NULL, NULL, '2027-01-04 21:18:03.559838+00', NULL, '{"\\x313a73757265"}', '{"\\x7b226d6574686f64223a22656c696369746174696f6e2f637265617465222c22706172616d73223a7b226d657373616765223a2244656c65746520622e7478743f222c22726571756573746564536368656d61223a7b2274797065223a226f626a656374222c2270726f70657274696573223a7b22636f6e6669726d223a7b2274797065223a22626f6f6c65616e227d7d7d2c226d6f6465223a22666f726d227d7d"}', '{"\\x7b22616374696f6e223a22616363657074222c22636f6e74656e74223a7b22636f6e6669726d223a747275657d7d"}', 214, '\x7b22726f756e64223a317d', NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.564161+00', '2027-01-04 21:18:03.568464+00', '2126-12-11 21:18:03.564161+00', 1000, NULL, 1576800000000, false, '1j48k36p3vo298q9pa86ka7n0ct0a960h7vt1', 'ada', 'completed', NULL, 'library', 'echo', '\x225c753030303022', '\x225c753030303022', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.572497+00', '2027-01-04 21:18:03.573637+00', '2126-12-11 21:18:03.572497+00', 1000, NULL, 1576800000000, false, '1j48k36pcp062479gk7sj3ouq5oj81qhsb3g2', 'ada', 'completed', NULL, 'library', 'echo', '\x7b225c7530303030223a225c7564383030222c2262223a225c75646330305c7564383030227d', '\x7b225c7530303030223a225c7564383030222c2262223a225c75646330305c7564383030227d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.575495+00', '2027-01-04 21:18:03.576198+00', '2126-12-11 21:18:03.575495+00', 1000, NULL, 1576800000000, false, '1j48k36pfmo2tt6tte13lh2spefjn2lfka7qb', 'ada', 'completed', NULL, 'library', 'echo', '\x22f09f988020c3a920e280a820efbbbf20efbfbf22', '\x22f09f988020c3a920e280a820efbbbf20efbfbf22', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.590039+00', '2027-01-04 21:18:03.591128+00', '2126-12-11 21:18:03.590039+00', 1000, NULL, 1576800000000, false, '1j48k36ptc84i5vvad7moo0rghr5kdnp6p6lj', 'ada', 'completed', NULL, 'library', 'echo', '\x7b2261223a312c2261223a327d', '\x7b2261223a312c2261223a327d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.592807+00', '2027-01-04 21:18:03.593615+00', '2126-12-11 21:18:03.592807+00', 1000, NULL, 1576800000000, false, '1j48k36q0a015mpsk2fl3inteu7ss64l8ntco', 'ada', 'completed', NULL, 'library', 'echo', '\x5b313937303637303539383239313938323239302c31383434363734343037333730393535313631372c312e31302c2d302c31452b322c31653939395d', '\x5b313937303637303539383239313938323239302c31383434363734343037333730393535313631372c312e31302c2d302c31452b322c31653939395d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.595192+00', '2027-01-04 21:18:03.595976+00', '2126-12-11 21:18:03.595192+00', 1000, NULL, 1576800000000, false, '1j48k36q37o3kmp3dd5p1uuc9268n9d3uders', 'ada', 'completed', NULL, 'library', 'echo', '\x207b092273706163656422203a0d0a5b205d207d20', '\x207b092273706163656422203a0d0a5b205d207d20', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.597698+00', '2027-01-04 21:18:03.598496+00', '2126-12-11 21:18:03.597698+00', 1000, NULL, 1576800000000, false, '1j48k36q56841r1far04n1ds0mh5k0bl1kijk', 'ada', 'completed', NULL, 'library', 'echo', '\x225c5c783030205c2f205c222027202431202424207b612c627d20257322', '\x225c5c783030205c2f205c222027202431202424207b612c627d20257322', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.602242+00', '2027-01-04 21:18:03.603502+00', '2126-12-11 21:18:03.602242+00', 1000, NULL, 1576800000000, false, '1j48k36q9385n0ljjr226vohkcu8k2qsltdq3', 'ada', 'completed', NULL, 'library', 'echo', '\x6e756c6c', '\x6e756c6c', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.604971+00', '2027-01-04 21:18:03.605659+00', '2126-12-11 21:18:03.604971+00', 1000, NULL, 1576800000000, false, '1j48k36qc107i5glm8h9nd3s6ouftu2phmj1a', 'ada', 'completed', NULL, 'library', 'echo', '\x2222', '\x2222', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.607008+00', '2027-01-04 21:18:03.607641+00', '2126-12-11 21:18:03.607008+00', 1000, NULL, 1576800000000, false, '1j48k36qdvg0a75ns4ve2tpbtkacf3mutgg9r', 'ada', 'completed', NULL, 'library', 'echo', '\x224e554c4c22', '\x224e554c4c22', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (3, 2, '2027-01-04 21:18:03.608706+00', '2027-01-04 21:18:03.61167+00', '2126-12-11 21:18:03.608706+00', 1000, '2076-12-22 21:18:03.608706+00', 1576800000000, false, '1j48k36qfu074rihlkmka9u9s46363ctj106r', 'ada', 'input_required', NULL, 'library', 'echo', '\x7b226e223a312e31307d', NULL, NULL, NULL, NULL, NULL, NULL, '{"\\x636cc3a9","\\x6f74686572"}', '{"\\x7b2271223a317d","\\x7b2271223a327d"}', '{"\\x22f09f988022","\\x"}', 29, '\x7b2273746570223a20327d', NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 2, '2027-01-04 21:18:03.612736+00', '2027-01-04 21:18:03.613578+00', '2126-12-11 21:18:03.612736+00', 1000, '2076-12-22 21:18:03.612736+00', 1576800000000, false, '1j48k36qjr050mq1i3vp8f6m64vi4kta26o0k', 'ada', 'working', NULL, 'library', 'echo', '\x7b7d', NULL, NULL, NULL, NULL, '2027-01-04 21:18:03.614578+00', NULL, '{}', '{}', '{}', 0, '\x22736c65707422', NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (2, 1, '2027-01-04 21:18:03.615026+00', '2027-01-04 21:18:03.61705+00', '2126-12-11 21:18:03.615026+00', 1000, NULL, 1576800000000, false, '1j48k36qlpg4pn3n37ng5bjd0d1tn21104up8', 'ada', 'completed', NULL, 'library', 'echo', '\x7b22616d6f756e74223a357d', '\x3432', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '\xa5fd6584286fc95052dd59ccd7850ac8814733ebf5db69692eb5413598d8de47');
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (1, 1, '2027-01-04 21:18:03.625355+00', '2027-01-04 21:18:03.625355+00', '2126-12-11 21:18:03.625355+00', 1000, '2076-12-22 21:18:03.625355+00', 1576800000000, true, '1j48k36r0h869muccunnbb6tu1ct511c9jcvt', 'ada', 'working', '1j48k35dt5o0uk927o030a73ibjam4elg3fut', 'library', 'echo', '\x7b7d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (1, 1, '2027-01-04 21:18:03.626657+00', '2027-01-04 21:18:03.626657+00', '2126-12-11 21:18:03.626657+00', 1000, '2076-12-22 21:18:03.626657+00', 1576800000000, false, '1j48k36r0h956vbg73n79d6gbfih2b6m4ml6h', 'ada', 'working', '1j48k35dt5o0uk927o030a73ibjam4elg3fut', 'library', 'echo', '\x7b7d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO recorded_schema.mcp_durable_tasks VALUES (1, 1, '2027-01-04 21:18:03.627317+00', '2027-01-04 21:18:03.627317+00', '2126-12-11 21:18:03.627317+00', 1000, '2076-12-22 21:18:03.627317+00', 1576800000000, false, '1j48k36r2fo7c6763hohuk7k1s3eijo2vj5mq', 'ada', 'working', NULL, 'library', 'echo', '\x7b7d', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

INSERT INTO recorded_schema.mcp_durable_tasks_keys VALUES (1, '\xbf89366e3ab9c142934fa2990577dc3579e45afbc35c76cb0dec888fae3d5400', '2027-01-04 21:18:02.552511+00', '2076-12-23 00:18:02+00');
INSERT INTO recorded_schema.mcp_durable_tasks_keys VALUES (2, '\x28087cc8cfffc90fe4d29b581a85c867b9e601a694949b18ba2bc4274976a4cb', '2027-01-04 21:18:03.62076+00', '2027-01-04 21:18:03.62076+00');

INSERT INTO recorded_schema.mcp_durable_tasks_nodes VALUES ('1j48k35mljv4qipih4eo4dq0pa4at2co899pb', 'fixture-ef004bcc6021', true, '00:00:03', '2027-01-04 21:18:02.445433+00', '2027-01-04 21:18:02.440752+00');
INSERT INTO recorded_schema.mcp_durable_tasks_nodes VALUES ('1j48k35ug632uk1tkaurh4iaivh5a6vbbtbpu', 'mcp-durable-demo-e3b0c44298fc', true, '00:00:03', '2027-01-04 21:18:02.707142+00', '2027-01-04 21:18:02.69901+00');
INSERT INTO recorded_schema.mcp_durable_tasks_nodes VALUES ('1j48k361i3s3oj6g6r3tb6rs282j53vrraro1', 'shop', true, '00:00:10', '2027-01-04 21:18:02.810143+00', '2027-01-04 21:18:02.800298+00');
INSERT INTO recorded_schema.mcp_durable_tasks_nodes VALUES ('1j48k35dt5o0uk927o030a73ibjam4elg3fut', 'library', false, '00:00:03', '2027-01-04 21:18:03.42085+00', '2027-01-04 21:18:02.211481+00');
INSERT INTO recorded_schema.mcp_durable_tasks_nodes VALUES ('1j48k36jm5841tp7cogf97cq5vtdds1ul6b59', 'example', true, '00:00:10', '2027-01-04 21:18:03.427247+00', '2027-01-04 21:18:03.41885+00');

INSERT INTO recorded_schema.mcp_durable_tasks_used VALUES ('00000394733ec68e7a31b3bd85298247d812c', '\x44d537bbf32e702cb3e9dbfdb1934a61', '2076-12-22 21:18:03+00');

INSERT INTO recorded_schema.mcp_durable_tasks_version VALUES (1);

ALTER TABLE ONLY recorded_schema.mcp_durable_tasks_keys
    ADD CONSTRAINT mcp_durable_tasks_keys_pkey PRIMARY KEY (generation);

ALTER TABLE ONLY recorded_schema.mcp_durable_tasks_nodes
    ADD CONSTRAINT mcp_durable_tasks_nodes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY recorded_schema.mcp_durable_tasks
    ADD CONSTRAINT mcp_durable_tasks_pkey PRIMARY KEY (id);

ALTER TABLE ONLY recorded_schema.mcp_durable_tasks_used
    ADD CONSTRAINT mcp_durable_tasks_used_pkey PRIMARY KEY (id);

ALTER TABLE ONLY recorded_schema.mcp_durable_tasks_version
    ADD CONSTRAINT mcp_durable_tasks_version_pkey PRIMARY KEY (version);

CREATE INDEX mcp_durable_tasks_discard ON recorded_schema.mcp_durable_tasks USING btree (discard_after) WHERE (node IS NULL);

CREATE INDEX mcp_durable_tasks_held ON recorded_schema.mcp_durable_tasks USING btree (node) WHERE (node IS NOT NULL);

CREATE UNIQUE INDEX mcp_durable_tasks_idempotency ON recorded_schema.mcp_durable_tasks USING btree (idempotency_key) WHERE (idempotency_key IS NOT NULL);

CREATE INDEX mcp_durable_tasks_ready ON recorded_schema.mcp_durable_tasks USING btree (service, ready_at) WHERE (ready_at IS NOT NULL);

CREATE INDEX mcp_durable_tasks_used_expiry ON recorded_schema.mcp_durable_tasks_used USING btree (expires_at);
