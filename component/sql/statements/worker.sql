-- Each of these is guarded by the worker's claim: the task's id and attempt, and its deadline.

-- name: finish
-- each: id id, attempt count, status status, cause cause?, outcome payload, message utf8?
-- row: Ending
-- With a time to keep, the task's time to live becomes what its client can rely on from here.
UPDATE {tasks} t SET version = t.version + 1, updated_at = now(),
    status = @status, cause = @cause, outcome = @outcome, message = @message,
    expires_at = NULL, node = NULL, ready_at = NULL,
    discard_after = coalesce(now() + t.keep_ms * interval '1 ms', t.discard_after),
    ttl_ms = coalesce((date_part('epoch', now() - t.created_at) * 1000)::bigint + t.keep_ms, t.ttl_ms)
FROM {entries}
WHERE t.id = ANY (ARRAY[@id]) AND t.attempt = @attempt AND t.expires_at > now()
RETURNING n::bigint AS entry, --: entry
    t.version, --: bigint
    t.watcher, --: text?
    CASE WHEN @node.reports_endings AND t.hidden IS NULL THEN ARRAY[t.owner, t.service, t.tool] END AS names, --: text[]
    CASE WHEN @node.reports_endings THEN ARRAY[
        date_part('epoch', t.created_at) * 1000, date_part('epoch', now()) * 1000, coalesce(t.reruns, 0)
    ]::bigint[] END AS numbers --: bigint[]

-- name: set_message
-- each: id id, attempt count, call bigint, message utf8
-- row: Change
UPDATE {tasks} t SET version = t.version + 1, updated_at = now(), message = @message,
    message_call = CASE WHEN t.node = @node.id THEN @call ELSE t.message_call END
FROM {entries}
WHERE t.id = ANY (ARRAY[@id]) AND t.attempt = @attempt AND t.expires_at > now()
    AND (t.node = @node.id AND t.message_call >= @call) IS NOT TRUE
RETURNING n::bigint AS entry, --: entry
    t.version, --: bigint
    t.node, --: text?
    t.watcher, --: text?
    CASE WHEN t.ready_at IS NOT NULL THEN t.service END AS ready_for --: text?

-- name: extend
-- each: id id, attempt count, ttl_ms bigint?
-- row: Change
-- No time to live means an unlimited one.
UPDATE {tasks} t SET version = t.version + 1, updated_at = now(), ttl_ms = @ttl_ms,
    expires_at = coalesce(t.created_at + @ttl_ms * interval '1 ms', 'infinity'),
    discard_after = coalesce(t.created_at + (@ttl_ms + coalesce(t.keep_ms, @ttl_ms)) * interval '1 ms', 'infinity')
FROM {entries}
WHERE t.id = ANY (ARRAY[@id]) AND t.attempt = @attempt AND t.expires_at > now()
    AND t.ttl_ms IS NOT NULL AND (@ttl_ms IS NULL OR @ttl_ms > t.ttl_ms)
RETURNING n::bigint AS entry, --: entry
    t.version, --: bigint
    t.node, --: text?
    t.watcher, --: text?
    CASE WHEN t.ready_at IS NOT NULL THEN t.service END AS ready_for --: text?

-- name: ask
-- each: id id, attempt count, questions keyed
-- row: Change
-- Adds questions, whose keys must all be new, while the worker stays.
UPDATE {tasks} t SET version = t.version + 1, updated_at = now(), status = 'input_required',
    question_keys = t.question_keys || @questions.keys[@questions.first:@questions.last],
    questions = t.questions || ARRAY(SELECT @questions.bodies[k] FROM generate_series(@questions.first, @questions.last) k),
    answers = t.answers || array_fill(''::bytea, ARRAY[(@questions.last - @questions.first + 1)::integer]),
    exchange_bytes = coalesce(t.exchange_bytes, 0) + @questions.bytes
FROM {entries}
WHERE t.id = ANY (ARRAY[@id]) AND t.attempt = @attempt AND t.expires_at > now()
    AND (t.question_keys && @questions.keys[@questions.first:@questions.last]) IS NOT TRUE
    AND coalesce(cardinality(t.question_keys), 0) + @questions.last - @questions.first < @node.max_questions
    AND coalesce(t.exchange_bytes, 0) + @questions.bytes <= @node.max_result_bytes
RETURNING n::bigint AS entry, --: entry
    t.version, --: bigint
    t.node, --: text?
    t.watcher, --: text?
    CASE WHEN t.ready_at IS NOT NULL THEN t.service END AS ready_for --: text?

-- name: park
-- each: id id, attempt count, continuation payload, delay_ms bigint, questions keyed
-- row: Change
-- Adds questions as `ask` does, and ends the claim. With none open, the task is ready after the delay.
UPDATE {tasks} t SET version = t.version + 1, updated_at = now(),
    status = CASE WHEN @questions.first <= @questions.last THEN 'input_required' ELSE t.status END,
    question_keys = t.question_keys || @questions.keys[@questions.first:@questions.last],
    questions = t.questions || ARRAY(SELECT @questions.bodies[k] FROM generate_series(@questions.first, @questions.last) k),
    answers = t.answers || array_fill(''::bytea, ARRAY[(@questions.last - @questions.first + 1)::integer]),
    exchange_bytes = coalesce(t.exchange_bytes, 0) + @questions.bytes,
    continuation = @continuation, attempt = t.attempt + 1, node = NULL, setbacks = 0, stalls = NULL, lost_at = NULL,
    ready_at = CASE WHEN @questions.first > @questions.last AND t.status = 'working' THEN now() + @delay_ms * interval '1 ms' END,
    asleep = CASE WHEN @questions.first > @questions.last AND t.status = 'working' AND @delay_ms > 0 THEN true END
FROM {entries}
WHERE t.id = ANY (ARRAY[@id]) AND t.attempt = @attempt AND t.expires_at > now()
    AND (t.question_keys && @questions.keys[@questions.first:@questions.last]) IS NOT TRUE
    AND coalesce(cardinality(t.question_keys), 0) + @questions.last - @questions.first < @node.max_questions
    AND coalesce(t.exchange_bytes, 0) + @questions.bytes <= @node.max_result_bytes
RETURNING n::bigint AS entry, --: entry
    t.version, --: bigint
    t.node, --: text?
    t.watcher, --: text?
    CASE WHEN t.ready_at IS NOT NULL THEN t.service END AS ready_for --: text?

-- name: requeue
-- each: id id, attempt count, delay_ms bigint, message utf8?, lost_ms bigint?, losses count, stalled boolean
-- row: Change
-- Ends a claim and puts the task back in the queue. `lost_ms` is set when its work had started.
UPDATE {tasks} t SET version = t.version + 1, updated_at = now(), attempt = t.attempt + 1, node = NULL,
    ready_at = now() + @delay_ms * interval '1 ms', asleep = nullif(@delay_ms > 0, false),
    message = coalesce(@message, t.message),
    lost_at = coalesce(now() - @lost_ms * interval '1 ms', t.lost_at),
    reruns = coalesce(t.reruns, 0) + @losses, setbacks = coalesce(t.setbacks, t.reruns, 0) + @losses,
    stalls = CASE WHEN @stalled THEN coalesce(t.stalls, 0) + 1 END
FROM {entries}
WHERE t.id = ANY (ARRAY[@id]) AND t.attempt = @attempt AND t.expires_at > now()
RETURNING n::bigint AS entry, --: entry
    t.version, --: bigint
    t.node, --: text?
    t.watcher, --: text?
    CASE WHEN t.ready_at IS NOT NULL THEN t.service END AS ready_for --: text?

-- name: checkpoint
-- each: id id, attempt count, continuation payload
-- Its owner sees no change, so the version stays.
UPDATE {tasks} t SET continuation = @continuation, repeatable = true, setbacks = 0, stalls = NULL
FROM {entries}
WHERE t.id = ANY (ARRAY[@id]) AND t.attempt = @attempt AND t.expires_at > now()
RETURNING n::bigint AS entry --: entry

-- name: save_step
-- each: id id, attempt count, name utf8, result utf8?
-- Stores a step's result, or with none that it has begun. A step's first result stands.
WITH guarded AS (
    UPDATE {tasks} t SET
        step_count = coalesce(t.step_count, 0) + (earlier.has_result IS NULL)::integer,
        step_bytes = coalesce(t.step_bytes, 0) + coalesce(octet_length(@result), 0),
        setbacks = CASE WHEN @result IS NULL THEN t.setbacks ELSE 0 END
    FROM {entries} LEFT JOIN LATERAL (
        SELECT s.result IS NOT NULL AS has_result FROM {steps} s WHERE s.task = @id AND s.name = @name OFFSET 0
    ) earlier ON true
    WHERE t.id = ANY (ARRAY[@id]) AND t.attempt = @attempt AND t.expires_at > now()
        AND coalesce(NOT earlier.has_result, coalesce(t.step_count, 0) < @node.max_steps)
        AND coalesce(t.step_bytes, 0) + coalesce(octet_length(@result), 0) <= @node.max_result_bytes
    RETURNING n, t.step_count
), stored AS (
    INSERT INTO {steps} AS s (place, saved_at, task, name, result)
    SELECT step_count, now(), @id, @name, @result FROM guarded
    ON CONFLICT (task, name) DO UPDATE SET result = excluded.result, saved_at = excluded.saved_at
    WHERE s.result IS NULL
)
SELECT n::bigint AS entry --: entry
FROM guarded
