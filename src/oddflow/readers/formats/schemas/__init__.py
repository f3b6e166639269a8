"""Layouts that any source may be exported in."""
