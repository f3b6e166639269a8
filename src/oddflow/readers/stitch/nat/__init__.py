"""Following a connection through address translation."""
