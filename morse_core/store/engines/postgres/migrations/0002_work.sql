-- A session's id was called its token, which is also the word for a server's credential.
ALTER TABLE sessions RENAME COLUMN token TO session_id;
ALTER TABLE parks RENAME COLUMN token TO session_id;
ALTER TABLE deliveries RENAME COLUMN token TO session_id;
