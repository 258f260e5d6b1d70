"""Measurements through real processes. `make bench` runs them; docs/performance.md has the method."""
