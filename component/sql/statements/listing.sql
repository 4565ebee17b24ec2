-- name: list
-- given: sources text[], after text, most bigint, own boolean
-- given: owner text?, status status?, cause cause?, tool text?, service text?, older_than_ms bigint?, newer_than_ms bigint?
-- set: enable_sort = off
-- A page of tasks, newest first. Each of `sources` is an index that may hold matches, and gives its
-- own newest ones. With `own`, the owner is asking, and sees only their realm.
SELECT t.id, --: id
    t.owner, --: text
    t.service, --: text
    t.tool, --: text
    CASE WHEN t.expires_at <= now() THEN 'failed' ELSE t.status END AS status, --: status
    CASE WHEN t.expires_at <= now() THEN 'expired' ELSE t.cause END AS cause, --: cause?
    t.expires_at <= now() AS overdue, --: boolean
    (date_part('epoch', t.created_at) * 1000)::bigint AS created_at, --: bigint
    (date_part('epoch', t.updated_at) * 1000)::bigint AS updated_at, --: bigint
    substr(t.message, 1, 1024) AS message_start, --: bytea?
    substr(t.call, 1, 1024) AS call_start --: bytea
FROM unnest(@sources) source, LATERAL (
    SELECT * FROM (
        (SELECT * FROM {tasks} WHERE source = 'all' AND id < @after ORDER BY id DESC)
        UNION ALL
        (
            SELECT * FROM {tasks}
            WHERE source = 'owner' AND hashtextextended(owner, 0) = hashtextextended(@owner, 0) AND node IS NULL
                AND id < @after
            ORDER BY id DESC
        )
        UNION ALL
        (
            SELECT * FROM {tasks}
            WHERE source = 'troubled' AND (cause IS NOT NULL OR status = 'failed' OR status = 'cancelled')
                AND id < @after
            ORDER BY id DESC
        )
        UNION ALL
        -- These two are not in the order of ids. OFFSET 0 keeps the planner from walking the whole
        -- primary key to save the sort.
        (
            SELECT * FROM (
                SELECT * FROM {tasks} WHERE source = 'held' AND node IS NOT NULL OFFSET 0
            ) held
            WHERE id < @after ORDER BY id DESC
        )
        UNION ALL
        (
            SELECT * FROM (
                SELECT * FROM {tasks}
                WHERE source IN ('unheld', 'overdue') AND node IS NULL
                    AND expires_at <= CASE WHEN source = 'overdue' THEN now() ELSE 'infinity' END
                ORDER BY expires_at OFFSET 0
            ) unheld
            WHERE id < @after ORDER BY id DESC
        )
    ) t
    WHERE (t.discard_after > now()) IS TRUE
        AND (NOT @own OR t.hidden IS NULL AND coalesce(t.realm = @node.realm, t.service LIKE @node.kin))
        AND (@owner IS NULL OR t.owner = @owner)
        AND (@status IS NULL OR @status = CASE WHEN t.expires_at <= now() THEN 'failed' ELSE t.status END)
        AND (@cause IS NULL OR @cause = CASE WHEN t.expires_at <= now() THEN 'expired' ELSE t.cause END)
        AND (@tool IS NULL OR t.tool = @tool)
        AND (@service IS NULL OR t.service = @service)
        AND (@older_than_ms IS NULL OR t.created_at <= now() - @older_than_ms * interval '1 ms')
        AND (@newer_than_ms IS NULL OR t.created_at >= now() - @newer_than_ms * interval '1 ms')
    LIMIT @most
) t
ORDER BY t.id DESC LIMIT @most

-- name: count
-- given: owner text?, status status?, cause cause?, tool text?, service text?, older_than_ms bigint?, newer_than_ms bigint?
-- set: enable_seqscan = on
SELECT CASE WHEN t.expires_at <= now() THEN 'failed' ELSE t.status END AS status, --: status
    count(*) AS tasks --: bigint
FROM {tasks} t
WHERE t.discard_after > now()
    AND (@owner IS NULL OR t.owner = @owner)
    AND (@status IS NULL OR @status = CASE WHEN t.expires_at <= now() THEN 'failed' ELSE t.status END)
    AND (@cause IS NULL OR @cause = CASE WHEN t.expires_at <= now() THEN 'expired' ELSE t.cause END)
    AND (@tool IS NULL OR t.tool = @tool)
    AND (@service IS NULL OR t.service = @service)
    AND (@older_than_ms IS NULL OR t.created_at <= now() - @older_than_ms * interval '1 ms')
    AND (@newer_than_ms IS NULL OR t.created_at >= now() - @newer_than_ms * interval '1 ms')
GROUP BY 1

-- name: backlog
-- The unfinished tasks of each tool. It reads no finished one.
SELECT t.service, --: text
    t.tool, --: text
    count(t.node) AS running, --: bigint
    count(*) FILTER (WHERE t.ready_at <= now() OR t.ready_at IS NOT NULL AND t.stalls IS NOT NULL) AS waiting, --: bigint
    (date_part('epoch', now() - min(
        CASE WHEN t.ready_at IS NOT NULL AND t.stalls IS NOT NULL AND t.continuation IS NULL THEN coalesce(t.lost_at, t.created_at)
        WHEN t.ready_at <= now() THEN t.ready_at END
    )) * 1000)::bigint AS oldest_waiting_ms, --: signed?
    count(*) AS unfinished, --: bigint
    EXISTS (
        SELECT FROM {nodes} live
        WHERE live.service = t.service AND live.accepting AND live.seen_at + live.lease >= now()
            AND (live.tools IS NULL OR t.tool = ANY (live.tools))
    ) AS served --: boolean
FROM (
    SELECT * FROM {tasks} WHERE node IS NOT NULL AND expires_at > now()
    UNION ALL
    (SELECT * FROM {tasks} WHERE node IS NULL AND expires_at > now() ORDER BY expires_at)
) t
WHERE t.hidden IS NULL
GROUP BY t.service, t.tool ORDER BY t.service, t.tool

-- name: nodes
SELECT id, --: text
    service, --: text
    coalesce(release, '0.1.0') AS release, --: text
    about, --: utf8?
    accepting, --: boolean
    seen_at + lease >= now() AS live, --: boolean
    coalesce(running, 0) AS running, --: bigint
    coalesce(completed, 0) AS completed, --: bigint
    coalesce(failed, 0) AS failed, --: bigint
    (date_part('epoch', coalesce(started_at, since)) * 1000)::bigint AS started_at, --: bigint
    (date_part('epoch', seen_at) * 1000)::bigint AS seen_at --: bigint
FROM {nodes} ORDER BY service, id
