n::bigint, t.version, t.node, t.watcher, CASE WHEN t.ready_at IS NOT NULL THEN t.service END
