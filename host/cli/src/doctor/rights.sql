-- For the schema $1 and the table $2: whether the table exists, whether this role could make it,
-- and the grants that the role lacks on it and on the objects named after it.
WITH place AS (
    SELECT oid FROM pg_namespace WHERE nspname = $1
), tables AS (
    SELECT oid, relname FROM pg_class
    WHERE relnamespace IN (TABLE place) AND relkind = 'r'
      AND (relname = $2 OR starts_with(relname, $2 || '_'))
), lacking AS (
    SELECT format('USAGE ON SCHEMA %I', $1) AS privilege
    FROM place WHERE NOT has_schema_privilege(oid, 'USAGE')
    UNION ALL
    SELECT format('%s ON %I.%I', string_agg(action, ', '), $1, relname)
    FROM tables, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS action
    WHERE NOT has_table_privilege(oid, action) AND (action = 'SELECT' OR relname <> $2 || '_version')
    GROUP BY relname
    UNION ALL
    SELECT format('EXECUTE ON FUNCTION %I.%I', $1, proname)
    FROM pg_proc
    WHERE pronamespace IN (TABLE place) AND starts_with(proname, $2 || '_')
      AND NOT has_function_privilege(oid, 'EXECUTE')
)
SELECT
    EXISTS (SELECT FROM tables WHERE relname = $2),
    coalesce(
        (SELECT has_schema_privilege(oid, 'CREATE') FROM place),
        has_database_privilege(current_database(), 'CREATE')
    ),
    ARRAY(SELECT format('GRANT %s TO %I;', privilege, current_user) FROM lacking)
