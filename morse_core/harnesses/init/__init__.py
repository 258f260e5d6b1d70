"""`morse init`: adding morse to a project's own settings files."""
