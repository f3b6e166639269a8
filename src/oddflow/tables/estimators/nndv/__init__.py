"""The first paper's estimators."""
