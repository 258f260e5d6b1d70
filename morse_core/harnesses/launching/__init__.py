"""`morse join`: building the command, variables and files that start a harness."""
