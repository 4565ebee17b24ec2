-- Step 2: realms, retention, causes, the queue and durable steps.
--
-- Every new column may be null, so no stored row is rewritten, and the table is locked for a moment
-- whatever its size. The step can run twice, as it does on a restored dump that has no version.

ALTER TABLE {tasks}
    -- Who may read the task. Null for a task of 0.1.0, which goes by its service instead.
    ADD IF NOT EXISTS realm text COLLATE "C",
    -- How long the task is kept once it has finished.
    ADD IF NOT EXISTS keep_ms bigint,
    -- Why it ended, unless it simply completed.
    ADD IF NOT EXISTS cause text COLLATE "C",
    -- True for bookkeeping, which its owner's listing and the audit trail leave out.
    ADD IF NOT EXISTS hidden boolean,
    -- True until `ready_at` has been seen to pass. It keeps sleeping tasks out of the queue's index.
    ADD IF NOT EXISTS asleep boolean,
    -- How often in a row it was given back unstarted. While set, `message` says why it waits.
    ADD IF NOT EXISTS stalls bigint,
    -- How often it was lost since it last made progress. `reruns` counts every loss.
    ADD IF NOT EXISTS setbacks bigint,
    -- When the work that the next run would repeat was lost.
    ADD IF NOT EXISTS lost_at timestamptz,
    ADD IF NOT EXISTS step_count bigint,
    ADD IF NOT EXISTS step_bytes bigint,
    ADD IF NOT EXISTS retry_of text COLLATE "C",
    ADD IF NOT EXISTS retried_as text COLLATE "C",
    -- A task is finished exactly when it has no deadline, and is in at most one place. Postgres
    -- reads a check again for each statement, so there is only this short one. NOT VALID spares
    -- the scan of the stored rows.
    DROP CONSTRAINT IF EXISTS one_state,
    ADD CONSTRAINT one_state CHECK (
        CASE WHEN expires_at IS NULL THEN node IS NULL AND ready_at IS NULL ELSE node IS NULL OR ready_at IS NULL END
        AND (expires_at IS NULL) = (status IN ('completed', 'failed', 'cancelled'))
    ) NOT VALID;

ALTER TABLE {nodes}
    -- Null for a node of 0.1.0.
    ADD IF NOT EXISTS release text,
    ADD IF NOT EXISTS about bytea,
    -- The tools that it takes. Null stands for all.
    ADD IF NOT EXISTS tools text[],
    ADD IF NOT EXISTS running bigint,
    ADD IF NOT EXISTS completed bigint,
    ADD IF NOT EXISTS failed bigint,
    ADD IF NOT EXISTS started_at timestamptz;

ALTER TABLE {version}
    -- The oldest release that can work with this schema.
    ADD IF NOT EXISTS oldest_release text,
    -- Until then, one node has the turn to start building an index.
    ADD IF NOT EXISTS indexing_until timestamptz;

-- The results of durable steps. They are deleted with their task by the statements that delete it:
-- a foreign key would slow the sweep of every task that has none.
CREATE TABLE IF NOT EXISTS {steps} (
    place bigint NOT NULL,
    saved_at timestamptz NOT NULL,
    task text COLLATE "C" NOT NULL,
    name bytea NOT NULL,
    -- Null while a step that is unsafe to repeat has begun and not ended.
    result bytea,
    PRIMARY KEY (task, name)
);
ALTER TABLE {steps} ALTER result SET STORAGE EXTERNAL;

-- The owner who last got a slot of a limited service or tool. Names are hashed as in the queue's
-- index. The row with a tool of 0 is the service's own, and is locked while its slots are counted.
CREATE TABLE IF NOT EXISTS {turns} (
    service bigint NOT NULL,
    tool bigint NOT NULL,
    owner bigint NOT NULL,
    PRIMARY KEY (service, tool)
);

-- A running node of 0.1.0 goes on making, finishing and serving tasks. It knows neither the newer
-- stored calls nor the rules for a rerun, so from here on it is given no task to take or to rescue.
IF EXISTS (SELECT FROM {nodes} WHERE release IS NULL AND seen_at + lease >= now()) THEN
    CREATE OR REPLACE FUNCTION {take}(me text, my_service text, full_owners text[], most bigint)
    RETURNS TABLE (_id text, _attempt_or_wait_ms bigint, _owner text, _watcher text)
    LANGUAGE plpgsql AS 'BEGIN END';
    CREATE OR REPLACE FUNCTION {resume}(my_service text, wanted text)
    RETURNS TABLE (_id text, _watcher text)
    LANGUAGE plpgsql AS 'BEGIN END';
    CREATE OR REPLACE FUNCTION {abandoned}(me text, most bigint)
    RETURNS TABLE (_id text, _attempt bigint)
    LANGUAGE plpgsql AS 'BEGIN END';
END IF;

DELETE FROM {version};
INSERT INTO {version} (version, oldest_release) VALUES (2, '0.2.0');
