-- Default privileges give new tables to whoever they name. On some hosted databases that includes
-- anonymous web requests, which could then read every task and the signing key. So what they gave is
-- taken back, once. A role that a running node of 0.1.0 may be using keeps its rights.
IF found_version < 2 THEN
    FOR item IN
        SELECT DISTINCT c.oid::regclass AS name,
            CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS grantee
        FROM pg_catalog.pg_class c, aclexplode(c.relacl) a
        WHERE c.oid = ANY (ARRAY['{tasks}', '{nodes}', '{keys}', '{used}', '{version}', '{steps}', '{turns}']::regclass[])
            AND a.grantee <> c.relowner
            AND a.grantee IN (
                SELECT g.grantee FROM pg_catalog.pg_default_acl d, aclexplode(d.defaclacl) g
                WHERE d.defaclobjtype = 'r' AND d.defaclnamespace IN (0, c.relnamespace)
            )
            AND NOT EXISTS (
                SELECT FROM {nodes} old, pg_catalog.pg_stat_activity session
                WHERE old.release IS NULL AND old.seen_at + old.lease >= now()
                    AND session.datname = current_database()
                    AND CASE WHEN a.grantee <> 0 THEN pg_has_role(session.usesysid, a.grantee, 'USAGE') END
                    AND NOT pg_has_role(session.usesysid, c.relowner, 'USAGE')
            )
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', item.name, item.grantee);
    END LOOP;
END IF;

-- What an upgrade adds belongs to the task table's owner, and whoever may use that table may use it.
FOR item IN
    WITH task_table AS (SELECT relowner, relacl FROM pg_catalog.pg_class WHERE oid = '{tasks}'::regclass),
    added (kind, name, owner) AS (
        SELECT 'TABLE', oid::regclass::text, relowner FROM pg_catalog.pg_class
        WHERE found_version < 2 AND oid = ANY (ARRAY['{steps}', '{turns}']::regclass[])
        UNION ALL
        SELECT 'FUNCTION', oid::regprocedure::text, proowner FROM pg_catalog.pg_proc
        WHERE pronamespace = '"{schema_name}"'::regnamespace AND proname = ANY (ARRAY[{all_functions}])
    )
    SELECT format('ALTER %s %s OWNER TO %s', kind, name, relowner::regrole) AS command
    FROM added, task_table WHERE owner <> relowner
    UNION
    SELECT format(
        'GRANT %s ON %s %s TO %s', CASE WHEN kind = 'TABLE' THEN a.privilege_type ELSE 'EXECUTE' END, kind, name,
        CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
    )
    FROM added, task_table, aclexplode(relacl) a WHERE a.grantee <> relowner
LOOP
    EXECUTE item.command;
END LOOP;
