"""The rules, as pure functions and tables. Nothing here does I/O or reads a clock."""
