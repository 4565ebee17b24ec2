DO $migrate$ BEGIN
-- Nodes that start together take turns, and all but the first find nothing to do.
PERFORM pg_advisory_xact_lock(hashtextextended('mcp-durable {schema_name}', 0));
IF EXISTS (
    SELECT FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace s ON s.oid = c.relnamespace
    WHERE s.nspname = '{schema_name}' AND c.relname = '{table_name}'
) THEN
    RETURN;
END IF;
{schema}
END $migrate$
