"""Measurements through real processes. docs/internals/performance.md has the method."""
