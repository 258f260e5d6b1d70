"""Implements the interfaces over a connection to `morse serve`. It holds no rule of its own."""
