"""Follows logs as they grow."""
