"""What the dashboard reads from the room, and what it writes there."""
