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
