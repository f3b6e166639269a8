"""Reads a table, and finds its labels and the columns that would leak them."""
