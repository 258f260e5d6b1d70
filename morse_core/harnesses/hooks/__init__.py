"""`morse hook`: answering the events that a harness reports."""
