"""The Textual app. `feed` reads the room from the store, and each widget shows one part."""
