-- name: check_writing
-- plain
-- Changes nothing, but fails as a write would if the table is locked, read-only or forbidden.
UPDATE {tasks} SET version = version WHERE false

-- name: locked
-- given: ids text[]
-- Those of the tasks whose rows another transaction has locked. It waits for none of them.
SELECT t.id --: id
FROM {tasks} t
WHERE t.id = ANY (@ids) AND NOT EXISTS (SELECT FROM {tasks} free WHERE free.id = t.id FOR UPDATE SKIP LOCKED)
ORDER BY t.id

-- name: end_strays
-- given: marks text[], ages_ms bigint[], writes bigint[]
-- plain
-- Stops the statements that a node gave up on `ages_ms` ago, and gives the place of each that was still
-- running. One that has run for less than a second is left for now, since it may be the retry.
--
-- Where there is a synchronous standby, a write is left to end by itself. A cancel that reached it
-- during its commit would make the write visible without the standby, and a retry would then
-- acknowledge what a failover can lose. A backend that waits for its client ignores a cancel.
SELECT stray.place, --: count
    a.wait_event = 'SyncRep' AS awaits_standby, --: boolean
    CASE WHEN a.query_start > clock_timestamp() - interval '1 s' THEN false
        WHEN a.wait_event_type = 'Client' THEN pg_terminate_backend(a.pid)
        WHEN stray.writes = 0 OR current_setting('synchronous_standby_names') = '' THEN pg_cancel_backend(a.pid)
    END AS signalled --: boolean
FROM unnest(@marks, @ages_ms, @writes) WITH ORDINALITY stray (mark, age_ms, writes, place)
JOIN pg_catalog.pg_stat_activity a ON a.state = 'active' AND a.backend_type = 'client backend'
    AND starts_with(a.query, stray.mark) AND a.query_start <= clock_timestamp() - stray.age_ms * interval '1 ms'
