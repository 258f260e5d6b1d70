"""Decides when an agent is told of its mail, and counts each decision."""
