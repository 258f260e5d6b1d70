"""The line where the person types messages and slash commands."""
