"""Implements the interfaces on a store that this process opens: locally, or inside a server."""
