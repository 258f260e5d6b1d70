"""All of morse's SQL.

`sqlite.database` runs transactions. The other modules are plain functions of a `Transaction`,
called on the database's own thread.
"""
