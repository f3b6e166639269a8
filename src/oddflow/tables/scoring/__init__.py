"""Calibration, thresholds and feature weights."""
