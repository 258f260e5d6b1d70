"""Keeps who is in a room: agents, people, their sessions and their stops."""
