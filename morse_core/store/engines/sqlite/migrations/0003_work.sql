-- A session's id was called its token, which is also the word for a server's credential.
ALTER TABLE sessions RENAME COLUMN token TO session_id;
ALTER TABLE parks RENAME COLUMN token TO session_id;
ALTER TABLE deliveries RENAME COLUMN token TO session_id;

-- Tasks that carry code. All of it is what git last said.
ALTER TABLE tasks ADD COLUMN branch TEXT;  -- set once the task has had a commit
ALTER TABLE tasks ADD COLUMN commit_id TEXT;
ALTER TABLE tasks ADD COLUMN earlier TEXT NOT NULL DEFAULT '[]';  -- commits that it no longer has
ALTER TABLE tasks ADD COLUMN base TEXT;
ALTER TABLE tasks ADD COLUMN landed_in TEXT;  -- the base's commit that first had its work
ALTER TABLE tasks ADD COLUMN compared_with TEXT;  -- the base's tip when git was last asked
CREATE INDEX tasks_unlanded ON tasks (room_id) WHERE branch IS NOT NULL AND landed_in IS NULL;
CREATE INDEX tasks_landed ON tasks (room_id, base) WHERE landed_in IS NOT NULL;

-- What each agent's worktree has changed.
CREATE TABLE changes (
    agent_id INTEGER PRIMARY KEY,
    room_id  INTEGER NOT NULL,
    at       REAL NOT NULL,
    figures  TEXT NOT NULL  -- JSON
);
CREATE INDEX changes_by_room ON changes (room_id);

-- What each agent is doing, as its hooks report it.
ALTER TABLE agents ADD COLUMN observed INTEGER NOT NULL DEFAULT 0;  -- morse keeps its status
ALTER TABLE agents ADD COLUMN turn_at REAL;  -- when the running turn began
ALTER TABLE agents ADD COLUMN turn_ended_at REAL NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN last_said TEXT;  -- the end of its last turn's text
ALTER TABLE agents ADD COLUMN reminded INTEGER NOT NULL DEFAULT 0;  -- of the task in its hands
ALTER TABLE agents ADD COLUMN crashed INTEGER NOT NULL DEFAULT 0;  -- in a turn; until it is told
ALTER TABLE agents ADD COLUMN briefed_at REAL NOT NULL DEFAULT 0;  -- when its context last began
ALTER TABLE agents ADD COLUMN owes_turn INTEGER NOT NULL DEFAULT 0;  -- it started with work to do
ALTER TABLE agents ADD COLUMN woken_at REAL;  -- until a hook shows that the wake started a turn
ALTER TABLE agents ADD COLUMN retry_at REAL;  -- when to wake it after a rate limit
ALTER TABLE agents ADD COLUMN retries INTEGER NOT NULL DEFAULT 0;  -- such wakes in a row
CREATE INDEX deliveries_shown ON deliveries (agent_id) WHERE inlined AND read_at IS NULL;
CREATE INDEX tasks_finished_by_owner ON tasks (owner_id) WHERE finished;
CREATE INDEX tasks_finished_by_author ON tasks (author_id) WHERE finished;

-- The monotonic clock at changed_at, problem_at and turn_ended_at, should the date be set back.
ALTER TABLE tasks ADD COLUMN changed_steady REAL;
ALTER TABLE agents ADD COLUMN problem_steady REAL;
ALTER TABLE agents ADD COLUMN turn_ended_steady REAL;

-- With these, the agents that have left add nothing to the cost of a change of status.
CREATE INDEX agents_by_command ON agents (room_id) WHERE by_command;
CREATE INDEX agents_not_done ON agents (room_id)
    WHERE joined AND NOT is_operator AND status != 'done';

-- A harness's running totals for one conversation or subagent. NULL is a figure that it never gave.
CREATE TABLE usage (
    agent_id       INTEGER NOT NULL,
    source         TEXT NOT NULL,
    at             REAL NOT NULL,
    input          INTEGER,
    output         INTEGER,
    cached         INTEGER,
    context        INTEGER,
    context_window INTEGER,
    cost           REAL,
    PRIMARY KEY (agent_id, source)
) WITHOUT ROWID;

-- Who gave each name that a token has had. A row outlasts the tokens, and a reset.
CREATE TABLE grants (
    id        INTEGER PRIMARY KEY,
    key       TEXT NOT NULL,
    name      TEXT NOT NULL,
    room      TEXT,  -- NULL for all rooms
    is_person INTEGER NOT NULL,
    issued_by TEXT,  -- a person; NULL for the host
    helper_of TEXT  -- the agent that asked
);
CREATE INDEX grants_by_key ON grants (key);
CREATE INDEX agents_people ON agents (key) WHERE is_operator;
INSERT INTO grants (key, name, room, is_person, issued_by, helper_of)
SELECT key, name, room, is_person, issued_by, (SELECT name FROM tokens p WHERE p.id = t.parent_id)
FROM tokens t WHERE id IN (SELECT min(id) FROM tokens GROUP BY key, room) ORDER BY id;

-- A token now ends with its issuer's, even a person's, of whom only the name was recorded.
UPDATE tokens SET parent_id = (
    SELECT min(p.id) FROM tokens p
    WHERE p.is_person AND p.name = tokens.issued_by AND p.id < tokens.id
      AND (p.room IS NULL OR p.room = tokens.room)
      AND (p.expires_at IS NULL OR p.expires_at >= tokens.expires_at))
WHERE parent_id IS NULL AND issued_by IS NOT NULL;

ALTER TABLE requests ADD COLUMN room TEXT;  -- its key, so that a reset can erase the text
