"""Measurements through real processes. docs/performance.md has the method."""
