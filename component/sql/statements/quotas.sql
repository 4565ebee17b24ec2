-- What an owner has in the node's realm. Each reads many rows, so a node asks seldom.

-- name: count_unfinished
-- given: owner text
-- row: Used
SELECT (SELECT count(*) FROM {tasks} WHERE node IS NULL AND expires_at > now() AND (owner = @owner AND realm = @node.realm) IS TRUE)
    + (SELECT count(*) FROM {tasks} WHERE node IS NOT NULL AND expires_at > now() AND owner = @owner AND realm = @node.realm)
    AS used --: bigint

-- name: count_stored_bytes
-- given: owner text, row_bytes bigint
-- row: Used
-- A value's length is in its row, so no large value is read.
SELECT coalesce(sum(
        @row_bytes + octet_length(t.call) + coalesce(t.exchange_bytes, 0) + coalesce(t.step_bytes, 0)
            + coalesce(octet_length(t.outcome), 0) + coalesce(octet_length(t.message), 0)
            + coalesce(octet_length(t.continuation), 0) + coalesce(octet_length(t.trace), 0)
    ), 0)::bigint AS used --: bigint
FROM (
    SELECT * FROM {tasks} WHERE node IS NOT NULL
    UNION ALL
    SELECT * FROM {tasks} WHERE node IS NULL AND hashtextextended(owner, 0) = hashtextextended(@owner, 0)
) t
WHERE t.owner = @owner AND t.realm = @node.realm AND (t.discard_after > now()) IS TRUE
