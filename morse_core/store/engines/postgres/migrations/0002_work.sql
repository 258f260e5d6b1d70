-- A session's id was called its token, which is also the word for a server's credential.
ALTER TABLE sessions RENAME COLUMN token TO session_id;
ALTER TABLE parks RENAME COLUMN token TO session_id;
ALTER TABLE deliveries RENAME COLUMN token TO session_id;

-- Tasks that carry code. All of it is what git last said.
ALTER TABLE tasks ADD COLUMN branch TEXT COLLATE "C";  -- set once the task has had a commit
ALTER TABLE tasks ADD COLUMN commit_id TEXT COLLATE "C";
ALTER TABLE tasks ADD COLUMN earlier TEXT COLLATE "C" NOT NULL DEFAULT '[]';  -- commits that it no longer has
ALTER TABLE tasks ADD COLUMN base TEXT COLLATE "C";
ALTER TABLE tasks ADD COLUMN landed_in TEXT COLLATE "C";  -- the base's commit that first had its work
ALTER TABLE tasks ADD COLUMN compared_with TEXT COLLATE "C";  -- the base's tip when git was last asked
CREATE INDEX tasks_unlanded ON tasks (room_id, id) WHERE branch IS NOT NULL AND landed_in IS NULL;
CREATE INDEX tasks_landed ON tasks (room_id, base) WHERE landed_in IS NOT NULL;

-- What each agent's worktree has changed.
CREATE TABLE changes (
    agent_id BIGINT PRIMARY KEY,
    room_id  BIGINT NOT NULL,
    at       FLOAT8 NOT NULL,
    figures  TEXT COLLATE "C" NOT NULL  -- JSON
);
CREATE INDEX changes_by_room ON changes (room_id);

-- What each agent is doing, as its hooks report it.
ALTER TABLE agents ADD COLUMN observed BOOLEAN NOT NULL DEFAULT FALSE;  -- morse keeps its status
ALTER TABLE agents ADD COLUMN turn_at FLOAT8;  -- when the running turn began
ALTER TABLE agents ADD COLUMN turn_ended_at FLOAT8 NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN last_said TEXT COLLATE "C";  -- the end of its last turn's text
ALTER TABLE agents ADD COLUMN reminded BOOLEAN NOT NULL DEFAULT FALSE;  -- of the task in its hands
ALTER TABLE agents ADD COLUMN crashed BOOLEAN NOT NULL DEFAULT FALSE;  -- in a turn; until it is told
ALTER TABLE agents ADD COLUMN briefed_at FLOAT8 NOT NULL DEFAULT 0;  -- when its context last began
ALTER TABLE agents ADD COLUMN owes_turn BOOLEAN NOT NULL DEFAULT FALSE;  -- it started with work to do
ALTER TABLE agents ADD COLUMN woken_at FLOAT8;  -- until a hook shows that the wake started a turn
ALTER TABLE agents ADD COLUMN retry_at FLOAT8;  -- when to wake it after a rate limit
ALTER TABLE agents ADD COLUMN retries BIGINT NOT NULL DEFAULT 0;  -- such wakes in a row
CREATE INDEX deliveries_shown ON deliveries (agent_id) WHERE inlined AND read_at IS NULL;
CREATE INDEX tasks_finished_by_owner ON tasks (owner_id) WHERE finished;
CREATE INDEX tasks_finished_by_author ON tasks (author_id) WHERE finished;

-- A harness's running totals for one conversation or subagent. NULL is a figure that it never gave.
CREATE TABLE usage (
    agent_id       BIGINT NOT NULL,
    source         TEXT COLLATE "C" NOT NULL,
    at             FLOAT8 NOT NULL,
    input          BIGINT,
    output         BIGINT,
    cached         BIGINT,
    context        BIGINT,
    context_window BIGINT,
    cost           FLOAT8,
    PRIMARY KEY (agent_id, source)
);
