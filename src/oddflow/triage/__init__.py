"""What the analyst says: marks on incidents, and the allow list."""
