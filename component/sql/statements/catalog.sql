-- These are sent as they stand, with no function: they must work before the schema is known to.

-- name: inspect
-- given: functions text[], digests bytea[], retired text[], indexes text[]
-- plain
-- What the catalog says of the schema. There is no row when the task table is missing.
SELECT ARRAY(
        SELECT o.suffix || '.' || a.attname || ' ' || format_type(a.atttypid, NULL)
        FROM (VALUES
            ('tasks', c.oid), ('nodes', to_regclass('{nodes}')), ('keys', to_regclass('{keys}')),
            ('used', to_regclass('{used}')), ('version', to_regclass('{version}')),
            ('steps', to_regclass('{steps}')), ('turns', to_regclass('{turns}'))
        ) o (suffix, relation)
        JOIN pg_catalog.pg_attribute a ON a.attrelid = o.relation AND a.attnum > 0 AND NOT a.attisdropped
    ) AS columns, --: text[]
    ARRAY(
        SELECT f.name FROM unnest(@functions, @digests) f (name, digest)
        WHERE NOT EXISTS (
            SELECT FROM pg_catalog.pg_proc p
            WHERE p.proname = f.name::name AND p.pronamespace = s.oid AND NOT p.prosecdef
                AND sha256(convert_to(replace(p.prosrc, chr(13), ''), 'UTF8')) = f.digest
        )
    ) AS wrong_functions, --: text[]
    EXISTS (
        SELECT FROM pg_catalog.pg_proc WHERE proname = ANY (@retired::name[]) AND pronamespace = s.oid
    ) AS has_retired_functions, --: boolean
    ARRAY(
        SELECT wanted FROM unnest(@indexes) wanted
        WHERE NOT EXISTS (
            SELECT FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class ic ON ic.oid = i.indexrelid
            WHERE i.indrelid = c.oid AND i.indisvalid AND ic.relname = wanted::name
        )
    ) AS missing_indexes, --: text[]
    pg_has_role(c.relowner, 'USAGE') AS is_owner --: boolean
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace s ON s.oid = c.relnamespace
WHERE s.nspname = '{schema_name}' AND c.relname = '{table_name}'

-- name: version
-- plain
-- Schema 1 has no column for the oldest release, so that is looked up by name.
SELECT v.version, --: bigint
    to_jsonb(v) ->> 'oldest_release' AS oldest_release --: text?
FROM {version} v ORDER BY v.version DESC LIMIT 1

-- name: claim_indexing
-- plain
-- Gives one node the turn to start building an index, unless one is being built. Two builds on one
-- table would deadlock. A turn that its node never uses ends by itself.
UPDATE {version} SET indexing_until = now() + interval '5 s'
WHERE (indexing_until > now()) IS NOT TRUE AND NOT EXISTS (
    SELECT FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_stat_progress_create_index p USING (pid)
    WHERE p.datname = current_database() AND l.relation = '{tasks}'::regclass
)
RETURNING true AS claimed --: boolean

-- name: end_indexing
-- plain
UPDATE {version} SET indexing_until = NULL

-- name: notify
-- given: channel text, payloads text[]
-- plain
SELECT count(pg_notify(@channel, payload)) AS sent --: bigint
FROM unnest(@payloads) payload
