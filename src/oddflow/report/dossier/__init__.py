"""What `show` knows, as text for a terminal and as a ticket in Markdown."""
