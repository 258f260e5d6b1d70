"""All of morse's SQL.

The modules here are plain functions of a `Transaction`, in SQL that both engines accept. They are
called on a thread of the engine's. `engine` says what an engine does, and `sqlite` and `postgres`
each have one.
"""
