"""IntrusionDetector: distance from normal rows, joined to a vote on known attacks."""
