"""All of morse's SQL.

The store's functions are plain functions of a `Transaction`, in SQL that both engines accept. An
engine calls them on one of its threads. `engines.interface` states what an engine does, and
`engines.sqlite` and `engines.postgres` implement it.
"""
