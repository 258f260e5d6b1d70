"""The review screen: a diff to read and comment on, and then to land or send back."""
