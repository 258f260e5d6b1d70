"""Keeps the tasks, and the files that agents hold or edit."""
