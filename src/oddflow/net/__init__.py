"""Facts about networks: addresses, protocols and connection states."""
