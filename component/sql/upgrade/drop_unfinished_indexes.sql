-- A build that was interrupted leaves an index that is kept up but never used.
DO $drop$
DECLARE
    unfinished regclass;
BEGIN
PERFORM set_config('lock_timeout', '250ms', true);
FOR unfinished IN
    SELECT i.indexrelid FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
    WHERE i.indrelid = '{tasks}'::regclass AND NOT i.indisvalid AND c.relname = ANY (ARRAY[{index_names}])
LOOP
    EXECUTE format('DROP INDEX %s', unfinished);
END LOOP;
END $drop$;
