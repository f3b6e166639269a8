"""The second paper's estimators."""
