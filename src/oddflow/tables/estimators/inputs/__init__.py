"""Checks on what an estimator is given: parameters, rows and labels."""
