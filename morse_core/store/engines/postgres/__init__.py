"""The engine for several servers. Nothing else imports psycopg."""
