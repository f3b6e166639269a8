"""Estimators that stand in for those of scikit-learn's neighbors module."""
