"""Keeps what a server needs: its tokens, and the results of its clients' recent writes."""
