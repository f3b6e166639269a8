"""Verdicts and their reasons, in words."""
