"""Pictures of the real dashboard on the demo's room. `make screenshots` takes them again."""
