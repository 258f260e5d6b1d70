"""What the environment and the current folder say: the settings, the room and the repository."""
