"""What a user can ask for: scan, learn and mark."""
