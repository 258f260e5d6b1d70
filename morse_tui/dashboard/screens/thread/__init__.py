"""One thread in full: bodies as Markdown, and each recipient's receipt."""
