-- Steering

ALTER TABLE rooms ADD COLUMN converged INTEGER NOT NULL DEFAULT 0;  -- at the last status change

ALTER TABLE agents ADD COLUMN stop TEXT;  -- asked or obeyed
ALTER TABLE agents ADD COLUMN stop_note TEXT;
ALTER TABLE agents ADD COLUMN stop_ended_park INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN problem TEXT;  -- permission or error
ALTER TABLE agents ADD COLUMN problem_at REAL NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN problem_detail TEXT;
ALTER TABLE agents ADD COLUMN problem_of TEXT;  -- the subagent that has it, if one does
ALTER TABLE agents ADD COLUMN status_at REAL NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN departure TEXT;  -- while it is away: the words of its last log line
ALTER TABLE agents ADD COLUMN loop_with TEXT;  -- a name, until the agent has been told
ALTER TABLE agents ADD COLUMN left_off INTEGER NOT NULL DEFAULT 0;  -- of a person: a message id
ALTER TABLE agents ADD COLUMN left_off_at REAL NOT NULL DEFAULT 0;

UPDATE agents SET departure = (
    SELECT substr(body, length(agents.name) + 2) FROM messages INDEXED BY messages_by_sender
    WHERE sender_id = agents.id AND kind = 'system' ORDER BY id DESC LIMIT 1
) WHERE NOT present AND status = 'working';

ALTER TABLE parks ADD COLUMN until_converged INTEGER NOT NULL DEFAULT 0;
ALTER TABLE parks ADD COLUMN converged INTEGER NOT NULL DEFAULT 0;

-- It follows the body, but SQLite keeps a 0 or a 1 in the row's header.
ALTER TABLE messages ADD COLUMN person INTEGER NOT NULL DEFAULT 0;

ALTER TABLE deliveries ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD COLUMN crossed TEXT;  -- ids, with commas between them
ALTER TABLE deliveries ADD COLUMN answered INTEGER NOT NULL DEFAULT 0;  -- by another recipient

UPDATE deliveries INDEXED BY deliveries_open_asks SET answered = 1
WHERE is_ask AND replied_at IS NULL AND EXISTS (
    SELECT 1 FROM deliveries other
    WHERE other.message_id = deliveries.message_id AND other.replied_at IS NOT NULL
);

CREATE INDEX deliveries_unanswered ON deliveries (room_id, agent_id, sender_id)
    WHERE is_ask AND replied_at IS NULL AND NOT answered;
CREATE INDEX deliveries_unseen ON deliveries (agent_id, sender_id)
    WHERE read_at IS NULL AND NOT inlined;
CREATE INDEX deliveries_urgent ON deliveries (agent_id)
    WHERE urgent AND read_at IS NULL AND NOT announced;

-- The latest questions between two agents, in either direction. `low` is the lower id.
CREATE TABLE ask_rates (
    room_id    INTEGER NOT NULL,
    low        INTEGER NOT NULL,
    high       INTEGER NOT NULL,
    asked_at   TEXT NOT NULL,
    loop_at    REAL,  -- when their latest loop began
    loop_until REAL NOT NULL,  -- when it ends, if they ask no more
    PRIMARY KEY (room_id, low, high)
) WITHOUT ROWID;

CREATE TABLE status_changes (
    id       INTEGER PRIMARY KEY,
    agent_id INTEGER NOT NULL,
    at       REAL NOT NULL,
    status   TEXT NOT NULL,
    note     TEXT
);
CREATE INDEX status_changes_by_agent ON status_changes (agent_id);

CREATE TABLE dismissals (
    room_id INTEGER NOT NULL,
    stall   TEXT NOT NULL,
    facts   TEXT NOT NULL,
    PRIMARY KEY (room_id, stall)
) WITHOUT ROWID;

-- Work that must not grow with a backlog or a thread

-- Set while a mute covers it, so that a park need not look at it again.
ALTER TABLE deliveries ADD COLUMN muted INTEGER NOT NULL DEFAULT 0;

CREATE INDEX deliveries_to_tell ON deliveries (agent_id, announced, muted) WHERE read_at IS NULL;
CREATE INDEX deliveries_unread_replies ON deliveries (agent_id, thread)
    WHERE thread != message_id AND read_at IS NULL;
CREATE INDEX deliveries_seen_replies ON deliveries (agent_id, thread, sender_id)
    WHERE thread != message_id AND replied_at IS NULL AND (read_at IS NOT NULL OR inlined);

-- Who has written or been written to on a thread, after its first message.
CREATE TABLE thread_members (
    thread     INTEGER NOT NULL,
    agent_id   INTEGER NOT NULL,
    wrote      INTEGER,  -- its latest message
    heard_from INTEGER,  -- the other agent who last wrote to it
    PRIMARY KEY (thread, agent_id)
) WITHOUT ROWID;

INSERT INTO thread_members (thread, agent_id, wrote)
SELECT parent, sender_id, max(id) FROM messages WHERE parent IS NOT NULL GROUP BY 1, 2;

INSERT INTO thread_members (thread, agent_id, heard_from)
SELECT thread, agent_id, sender_id FROM deliveries
WHERE thread != message_id AND sender_id != agent_id ORDER BY message_id
ON CONFLICT DO UPDATE SET heard_from = excluded.heard_from;

-- A process id means something only on its own machine, and in its own container.
ALTER TABLE sessions ADD COLUMN host TEXT;

-- Of a session that takes mail: if the machine has started again since, reads may have been lost.
ALTER TABLE sessions ADD COLUMN boot TEXT;
CREATE INDEX sessions_by_room ON sessions (room_id);

-- Morse now splits and folds the words itself: `search_words` is `words.words`.

DROP TABLE search;
CREATE VIRTUAL TABLE search USING fts5 (
    room, words, content = '', columnsize = 0, tokenize = 'porter ascii'
);
INSERT INTO search (rowid, room, words)
SELECT id, room_id, search_words(subject, body) FROM messages ORDER BY id;

-- Tasks and files

ALTER TABLE agents ADD COLUMN worktree TEXT;
ALTER TABLE agents ADD COLUMN branch TEXT;
ALTER TABLE agents ADD COLUMN started_by TEXT NOT NULL DEFAULT '';

CREATE TABLE tasks (
    id         INTEGER PRIMARY KEY,  -- of its first message
    room_id    INTEGER NOT NULL,
    state      TEXT NOT NULL,
    finished   INTEGER NOT NULL DEFAULT 0,  -- done or cancelled
    author_id  INTEGER NOT NULL,
    owner_id   INTEGER,
    offered_to INTEGER,  -- while it is open: who got it as mail
    created_at REAL NOT NULL,
    changed_at REAL NOT NULL,
    addressees TEXT NOT NULL,  -- who may take it; an empty list for any agent
    after      TEXT NOT NULL,
    title      TEXT NOT NULL,
    note       TEXT,
    paths      TEXT NOT NULL
);
CREATE INDEX tasks_by_room ON tasks (room_id);
CREATE INDEX tasks_unfinished ON tasks (room_id) WHERE NOT finished;
CREATE INDEX tasks_open ON tasks (room_id) WHERE state = 'open';
CREATE INDEX tasks_taken ON tasks (room_id, owner_id) WHERE state = 'taken';
CREATE INDEX tasks_finished ON tasks (room_id, changed_at) WHERE finished;

-- What each waiting task still waits on.
CREATE TABLE task_waits (
    task_id    INTEGER NOT NULL,
    blocker_id INTEGER NOT NULL,
    PRIMARY KEY (task_id, blocker_id)
) WITHOUT ROWID;
CREATE INDEX task_waits_by_blocker ON task_waits (blocker_id);

CREATE TABLE edits (
    room_id  INTEGER NOT NULL,
    path     TEXT NOT NULL,
    agent_id INTEGER NOT NULL,
    worktree TEXT NOT NULL,
    at       REAL NOT NULL,
    PRIMARY KEY (room_id, path, agent_id, worktree)
) WITHOUT ROWID;
CREATE INDEX edits_by_agent ON edits (agent_id, at);

-- An agent was refused a file because of another, and may have gone ahead since.
CREATE TABLE conflicts (
    room_id     INTEGER NOT NULL,
    agent_id    INTEGER NOT NULL,
    path        TEXT NOT NULL,
    other_id    INTEGER NOT NULL,
    at          REAL NOT NULL,  -- of its latest try
    collided_at REAL,
    PRIMARY KEY (room_id, agent_id, path, other_id)
) WITHOUT ROWID;

-- The server

-- Of a remote client's session: the same after each reconnection, so that it can be taken over.
ALTER TABLE sessions ADD COLUMN client TEXT;
ALTER TABLE sessions ADD COLUMN client_pid INTEGER;
ALTER TABLE sessions ADD COLUMN client_link INTEGER;  -- rises with each reconnection
CREATE INDEX sessions_by_client ON sessions (client) WHERE client IS NOT NULL;

CREATE TABLE tokens (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    digest     TEXT NOT NULL UNIQUE,  -- SHA-256
    key        TEXT NOT NULL,
    name       TEXT NOT NULL,
    is_person  INTEGER NOT NULL,
    room       TEXT,  -- by name, since a reset may delete its row; NULL for all rooms
    parent_id  INTEGER,  -- the agent's token that asked for it, and that it ends with
    purpose    TEXT,  -- a later token for the same name, room and purpose replaces it
    created_at REAL NOT NULL,
    expires_at REAL,
    used_at    REAL,
    issued_by  TEXT  -- the person who issued it through a server
);

-- The results of remote clients' recent writes, for when an answer is lost and they ask again.
CREATE TABLE requests (
    id       INTEGER PRIMARY KEY,
    key      TEXT NOT NULL UNIQUE,
    until_at REAL NOT NULL,
    result   TEXT NOT NULL
);
CREATE INDEX requests_by_age ON requests (until_at);
