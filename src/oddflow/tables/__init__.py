"""Everything for labelled tables."""
