-- Columns named *_at hold wall-clock seconds, for showing. Columns named steady hold the
-- machine's monotonic clock, for the 60 s rules. AUTOINCREMENT keeps an id that an agent
-- remembers from ever meaning something else after a prune or a reset.

CREATE TABLE rooms (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    key      TEXT NOT NULL UNIQUE,
    name     TEXT NOT NULL,
    origin   BLOB UNIQUE,
    revision INTEGER NOT NULL DEFAULT 0,  -- counts roster changes
    deleted  INTEGER NOT NULL DEFAULT 0  -- counts messages pruned or reset
);

CREATE TABLE agents (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    room_id     INTEGER NOT NULL,
    key         TEXT NOT NULL,
    name        TEXT NOT NULL,
    is_operator INTEGER NOT NULL DEFAULT 0,
    joined      INTEGER NOT NULL DEFAULT 0,  -- 0: only written to so far, or retired
    present     INTEGER NOT NULL DEFAULT 0,  -- its last log line was a join
    by_command  INTEGER NOT NULL DEFAULT 0,  -- present through commands, with no server
    idle        INTEGER NOT NULL DEFAULT 0,  -- its harness is between turns
    revision    INTEGER NOT NULL DEFAULT 0,
    seen_at     REAL NOT NULL DEFAULT 0,
    notices     TEXT NOT NULL DEFAULT '[]',  -- steady times of its latest notices
    status      TEXT NOT NULL DEFAULT 'idle',
    harness     TEXT,
    note        TEXT,
    role        TEXT,
    skills      TEXT NOT NULL DEFAULT '[]',
    description TEXT,
    UNIQUE (room_id, key)
);

-- A live process with a doorbell. A `holder` owns its agent's name.
CREATE TABLE sessions (
    token    TEXT PRIMARY KEY,
    kind     TEXT NOT NULL,  -- holder, command, waker, dashboard or follower
    room_id  INTEGER,
    agent_id INTEGER,
    pid      INTEGER NOT NULL,
    started  REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX sessions_by_agent ON sessions (agent_id);
CREATE INDEX sessions_watching ON sessions (kind) WHERE kind IN ('dashboard', 'follower');

CREATE TABLE parks (
    agent_id  INTEGER NOT NULL,
    token     TEXT NOT NULL,
    handover  INTEGER NOT NULL,
    rank      INTEGER NOT NULL,  -- the agent's newest park has the highest
    thread    INTEGER,
    abandoned INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (agent_id, token, handover)
) WITHOUT ROWID;

CREATE TABLE messages (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    room_id    INTEGER NOT NULL,
    parent     INTEGER,  -- the thread that it continues; NULL if it starts one
    thread     INTEGER GENERATED ALWAYS AS (coalesce(parent, id)),
    sender_id  INTEGER NOT NULL,  -- of a system line: the agent that it is about
    kind       TEXT NOT NULL,
    at         REAL NOT NULL,
    reply_to   INTEGER,
    length     INTEGER NOT NULL,  -- in characters; SQLite's length() stops at a NUL
    recipients TEXT NOT NULL,
    subject    TEXT,
    body       TEXT NOT NULL  -- last, so that reading the other columns skips its pages
);
CREATE INDEX messages_by_room ON messages (room_id);
CREATE INDEX messages_by_kind ON messages (room_id, kind);
CREATE INDEX messages_by_sender ON messages (sender_id);
CREATE INDEX messages_by_parent ON messages (parent) WHERE parent IS NOT NULL;

-- One message for one recipient. It repeats what the hot queries need from the message.
CREATE TABLE deliveries (
    message_id   INTEGER NOT NULL,
    agent_id     INTEGER NOT NULL,
    room_id      INTEGER NOT NULL,
    sender_id    INTEGER NOT NULL,
    thread       INTEGER NOT NULL,
    steady       REAL NOT NULL,
    is_ask       INTEGER NOT NULL,
    conversation INTEGER NOT NULL,
    copy_of      INTEGER,  -- the first message of the run that it repeats
    verdict      TEXT NOT NULL,
    announced    INTEGER NOT NULL DEFAULT 0,
    inlined      INTEGER NOT NULL DEFAULT 0,
    reminded     INTEGER NOT NULL DEFAULT 0,
    redelivered  INTEGER NOT NULL DEFAULT 0,
    read_at      REAL,
    replied_at   REAL,
    token        TEXT,  -- the session that holds it while the read is provisional
    handover     INTEGER,
    PRIMARY KEY (message_id, agent_id)
) WITHOUT ROWID;
CREATE INDEX deliveries_by_agent ON deliveries (agent_id);
CREATE INDEX deliveries_by_verdict ON deliveries (room_id, verdict);
CREATE INDEX deliveries_unread ON deliveries (agent_id) WHERE read_at IS NULL;
CREATE INDEX deliveries_provisional ON deliveries (token, handover) WHERE token IS NOT NULL;
CREATE INDEX deliveries_open_asks ON deliveries (room_id, agent_id, sender_id)
    WHERE is_ask AND replied_at IS NULL;

-- The latest message from each sender to each recipient: what a duplicate would repeat.
CREATE TABLE last_words (
    sender_id  INTEGER NOT NULL,
    agent_id   INTEGER NOT NULL,
    message_id INTEGER NOT NULL,
    PRIMARY KEY (sender_id, agent_id)
) WITHOUT ROWID;

CREATE TABLE mutes (
    agent_id  INTEGER NOT NULL,
    sender_id INTEGER,
    thread    INTEGER,
    until_at  REAL NOT NULL,
    steady    REAL NOT NULL  -- when it ends, should the date be set back
);
CREATE INDEX mutes_by_agent ON mutes (agent_id);

-- Running totals, so that no count scans the history. `pruned` is the part of `total` whose
-- deliveries are gone, which lets an audit recount the rest.
CREATE TABLE tallies (
    agent_id INTEGER NOT NULL,
    name     TEXT NOT NULL,
    total    INTEGER NOT NULL,
    pruned   INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (agent_id, name)
) WITHOUT ROWID;

CREATE TRIGGER tally_filing AFTER INSERT ON deliveries BEGIN
    INSERT INTO tallies (agent_id, name, total)
    VALUES (NEW.agent_id, 'deliveries', 1), (NEW.agent_id, NEW.verdict, 1),
           (NEW.agent_id, 'unread', NEW.read_at IS NULL)
    ON CONFLICT DO UPDATE SET total = total + excluded.total;
END;

CREATE TRIGGER tally_verdict AFTER UPDATE OF verdict ON deliveries
WHEN NEW.verdict != OLD.verdict BEGIN
    INSERT INTO tallies (agent_id, name, total)
    VALUES (NEW.agent_id, OLD.verdict, -1), (NEW.agent_id, NEW.verdict, 1)
    ON CONFLICT DO UPDATE SET total = total + excluded.total;
END;

CREATE TRIGGER tally_reading AFTER UPDATE OF read_at ON deliveries
WHEN (NEW.read_at IS NULL) != (OLD.read_at IS NULL) BEGIN
    UPDATE tallies SET total = total + iif(NEW.read_at IS NULL, 1, -1)
    WHERE agent_id = NEW.agent_id AND name = 'unread';
END;

-- Deliveries and notices for each minute of the last hour, as a ring.
CREATE TABLE pulse (
    room_id INTEGER NOT NULL,
    slot    INTEGER NOT NULL,
    minute  INTEGER NOT NULL,
    mail    INTEGER NOT NULL,
    notices INTEGER NOT NULL,
    PRIMARY KEY (room_id, slot)
) WITHOUT ROWID;

CREATE VIRTUAL TABLE search USING fts5 (
    room, words, content = '', columnsize = 0,
    tokenize = 'porter unicode61 remove_diacritics 2'
);
