"""Pages, figures and machine-readable output."""
