"""Scans a window of live traffic, and alerts once on each incident."""
