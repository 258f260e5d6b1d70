"""The board: a screen with a column for each state of a task."""
