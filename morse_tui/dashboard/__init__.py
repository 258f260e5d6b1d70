"""The Textual app. `feed` brings the room in, and each widget shows one part of it."""
