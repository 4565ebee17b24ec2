-- Makes the schema of mcp-durable, or brings it up to date. It is one statement, so it happens whole
-- or not at all, and it is safe to run again.
DO $upgrade$
DECLARE
    found_version bigint := 0;
    usual_lock_timeout text := current_setting('lock_timeout');
    usual_messages text := current_setting('client_min_messages');
    item record;
BEGIN
-- Each IF EXISTS that finds nothing to do would otherwise put a notice in the node's log.
PERFORM set_config('client_min_messages', 'warning', true);

-- Nodes that start together take turns, and all but the first find nothing to do.
PERFORM pg_advisory_xact_lock(hashtextextended('mcp-durable {schema_name}', 0));

-- IF NOT EXISTS would need the right to create schemas even when there is nothing to do.
IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = '{schema_name}') THEN
    CREATE SCHEMA "{schema_name}";
END IF;

IF EXISTS (
    SELECT FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace s ON s.oid = c.relnamespace
    WHERE s.nspname = '{schema_name}' AND c.relname = '{table_name}'
) THEN
    -- A restored dump of the schema alone has no row here.
    SELECT coalesce(max(version), 1) INTO found_version FROM {version};
END IF;

-- While this waits for a table, so does every call behind it. So it waits only briefly, and if that
-- was not enough it lets go of everything and tries again later.
FOR tries IN 1..30 LOOP
    EXIT WHEN found_version = 0 OR found_version >= {schema_version};
    BEGIN
        -- Waiting for this lock holds up no call, and after a second it makes autovacuum give way.
        PERFORM set_config('lock_timeout', '1500ms', true);
        LOCK TABLE {tasks}, {nodes}, {version} IN SHARE UPDATE EXCLUSIVE MODE;
        PERFORM set_config('lock_timeout', '250ms', true);
        LOCK TABLE {tasks}, {nodes}, {version} IN ACCESS EXCLUSIVE MODE;
        EXIT;
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
        IF tries = 30 THEN
            RAISE 'another transaction keeps a lock on {schema_name}.{table_name}; try again when it has ended'
                USING ERRCODE = 'object_in_use';
        END IF;
        PERFORM pg_sleep(1);
    END;
END LOOP;
PERFORM set_config('lock_timeout', '250ms', true);

{steps_to_run}

-- A changed function may have another result, and then it cannot be replaced.
FOR item IN
    SELECT oid::regprocedure AS name FROM pg_catalog.pg_proc
    WHERE pronamespace = '"{schema_name}"'::regnamespace AND proname = ANY (ARRAY[{function_names}])
        AND encode(sha256(convert_to(replace(prosrc, chr(13), ''), 'UTF8')), 'hex') <> ALL (ARRAY[{function_digests}])
LOOP
    EXECUTE format('DROP FUNCTION %s', item.name);
END LOOP;

{functions}

-- This one keeps its name, for pg_cron. So in a newer schema it belongs to the newer release.
IF found_version <= {schema_version} THEN
{sweep_function}
END IF;

-- On a small table the indexes are built here and now.
IF found_version < {schema_version} THEN
    IF pg_relation_size('{tasks}') <= 32 * 1024 * 1024 THEN
{indexes}
    ELSE
        RAISE WARNING 'the table is large, so its new indexes are built apart: by a node with DDL rights, or by the output of `mcp-durable migrate --print-indexes`';
    END IF;
END IF;

-- The functions of 0.1.0 go once its last node has.
IF NOT EXISTS (SELECT FROM {nodes} WHERE release IS NULL AND seen_at + lease >= now()) THEN
    FOR item IN
        SELECT oid::regprocedure AS name FROM pg_catalog.pg_proc
        WHERE pronamespace = '"{schema_name}"'::regnamespace AND proname = ANY (ARRAY[{retired_functions}])
    LOOP
        EXECUTE format('DROP FUNCTION %s', item.name);
    END LOOP;
END IF;

{rights}

PERFORM set_config('lock_timeout', usual_lock_timeout, true);
PERFORM set_config('client_min_messages', usual_messages, true);
END $upgrade$;
