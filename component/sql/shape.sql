-- No row when the table is missing.
SELECT (
    SELECT string_agg(a.attname::text || ' ' || format_type(a.atttypid, NULL), ', ' ORDER BY a.attname)
    FROM pg_catalog.pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
), to_regclass('{.version}') IS NOT NULL
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace s ON s.oid = c.relnamespace
WHERE s.nspname = '{schema_name}' AND c.relname = '{table_name}'
