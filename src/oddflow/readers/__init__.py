"""From sensors' logs to records and flows."""
