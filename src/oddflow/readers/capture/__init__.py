"""From packet captures to one-way records and look-ups."""
