"""Compiled passes from bytes to columns. Each syntax finds its cells, and `columns` reads them."""
