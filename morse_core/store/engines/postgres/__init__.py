"""The PostgreSQL engine, which several servers can share. Nothing else imports psycopg."""
