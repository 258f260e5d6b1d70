"""Joins the room to the repository: tasks that carry code, review and landing.

Git runs here, in the caller's process and where the worktree is. The room, which may be behind a
server, holds only what git last said.
"""
