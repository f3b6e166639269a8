"""Splits, metrics, leak checks and the recipes of the two papers."""
