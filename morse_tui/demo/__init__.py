"""`morse demo`: six scripted agents, in a store that is thrown away afterwards."""
