"""Following logs as they grow."""
