"""From records to flows: parts put together, and each connection counted once."""
