-- name: preview
-- given: id id, most bigint
-- A task with the first `most` bytes of each value. Large values are stored uncompressed, so
-- Postgres reads only their first pages.
SELECT (t.expires_at <= now()) IS TRUE AS overdue, --: boolean
    t.owner, --: text
    t.service, --: text
    t.tool, --: text
    t.node, --: text?
    t.status, --: status
    t.cause, --: cause?
    t.version, --: bigint
    t.attempt, --: count
    coalesce(t.reruns, 0) AS reruns, --: count
    t.repeatable, --: boolean
    t.retry_of, --: text?
    t.retried_as, --: text?
    (date_part('epoch', t.created_at) * 1000)::bigint AS created_at, --: bigint
    (date_part('epoch', t.updated_at) * 1000)::bigint AS updated_at, --: bigint
    t.ttl_ms, --: bigint?
    t.poll_interval_ms, --: bigint
    substr(t.call, 1, @most::int) AS call, --: bytea
    substr(t.message, 1, @most::int) AS message, --: bytea?
    substr(t.outcome, 1, @most::int) AS outcome, --: bytea?
    t.question_keys, --: utf8[]
    asked.questions, --: bytea[]
    asked.answers, --: bytea[]
    saved.names AS step_names, --: utf8[]
    saved.results AS step_results, --: bytea[]
    saved.times AS step_times --: bigint[]
FROM {tasks} t, LATERAL (
    SELECT array_agg(substr(e.question, 1, @most::int) ORDER BY e.place) AS questions,
        array_agg(substr(e.answer, 1, @most::int) ORDER BY e.place) AS answers
    FROM unnest(t.questions, t.answers) WITH ORDINALITY e (question, answer, place)
) asked, LATERAL (
    SELECT array_agg(s.name ORDER BY s.place) AS names,
        array_agg(coalesce(substr(s.result, 1, @most::int), '') ORDER BY s.place) AS results,
        array_agg((date_part('epoch', s.saved_at) * 1000)::bigint ORDER BY s.place) AS times
    FROM {steps} s WHERE s.task = t.id
) saved
WHERE t.id = @id AND t.discard_after > now()
