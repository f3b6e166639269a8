"""A reproduction of a paper as text or a page."""
