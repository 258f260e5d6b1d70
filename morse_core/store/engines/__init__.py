"""Holds what differs between databases. `interface` states it, and `for_store` picks an engine."""
