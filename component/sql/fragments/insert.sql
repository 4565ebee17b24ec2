INSERT INTO {tasks} (
        id, owner, service, node, tool, call, trace, repeatable, poll_interval_ms,
        ttl_ms, expires_at, discard_after, idempotency_key
    )
    SELECT ids[n], owners[n], my_service, CASE WHEN held[n] = 1 THEN me END, tools[n], calls[n],
        nullif(traces[n], ''), repeatables[n] = 1, polls[n], nullif(ttls[n], 0),
        coalesce(now() + nullif(ttls[n], 0) * interval '1 ms', 'infinity'),
        coalesce(now() + nullif(ttls[n], 0) * interval '2 ms', 'infinity'),
        nullif(keys[n], '')
    FROM {entries}
