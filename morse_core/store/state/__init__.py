"""Works out how a room stands, and what in it needs a person."""
