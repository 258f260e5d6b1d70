"""Reads the settings, the room and the repository from the environment and the current folder."""
