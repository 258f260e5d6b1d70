"""The dashboard, a Textual app. `state` reads and writes the room, and `screens` shows it."""
