"""Deletes old data, and checks the counters."""
