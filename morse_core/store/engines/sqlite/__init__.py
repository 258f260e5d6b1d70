"""The SQLite engine: connecting, the schema, search, waking and liveness."""
