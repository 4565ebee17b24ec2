-- The indexes that are built apart from the steps, since on a large table that takes long. A node
-- works without them, only more slowly. Each is `name: definition`.
--
-- An owner, a service and a tool may each have 2,000 bytes, which together would not fit an index
-- entry, so they are hashed. Statements that must be exact compare the names as well.

-- An owner's tasks. Held ones are few and are found by `held`, which saves an entry for each create.
owner: (hashtextextended(owner, 0), id) WHERE node IS NULL

-- The queue, in the order in which owners take turns.
queue: (hashtextextended(service, 0), hashtextextended(tool, 0), hashtextextended(owner, 0), ready_at) WHERE ready_at IS NOT NULL AND asleep IS NULL

-- Tasks that join the queue later.
asleep: (hashtextextended(service, 0), ready_at) WHERE ready_at IS NOT NULL AND asleep

-- Unfinished tasks that no node holds, by their deadline.
unheld: (expires_at) WHERE expires_at IS NOT NULL AND node IS NULL

-- Tasks that did not simply complete.
troubled: (id) WHERE cause IS NOT NULL OR status = 'failed' OR status = 'cancelled'
