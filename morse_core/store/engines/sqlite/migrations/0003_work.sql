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
