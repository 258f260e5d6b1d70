"""What is particular to SQLite: connecting, the schema, search, waking and liveness."""
