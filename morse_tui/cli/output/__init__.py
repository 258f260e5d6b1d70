"""How the commands print their results and their progress."""
