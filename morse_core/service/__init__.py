"""Every operation that a front end may ask of a room."""
