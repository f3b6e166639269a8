"""One module for each sensor's format: its columns, and how they become a flow."""
