"""Putting together the parts of a flow: its two directions, and its stretches of time."""
