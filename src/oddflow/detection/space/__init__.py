"""The space in which conversations are compared, and what its regions are called."""
