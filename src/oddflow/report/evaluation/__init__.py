"""An evaluation as a table or a page."""
