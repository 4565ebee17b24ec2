SELECT t.id, t.owner, t.service, t.tool, {status}, {ms t.created_at}, {ms t.updated_at},
    t.expires_at <= now()
FROM {tasks} t
WHERE {filter} AND t.id < $7::text AND {.by_index}()
ORDER BY t.id DESC
LIMIT $8::bigint
