"""Holds what differs between databases: `interface` states it, and `choice` picks an engine."""
