"""`morse up` and `morse down`: the fleet file, worktrees, and each agent's window in tmux."""
