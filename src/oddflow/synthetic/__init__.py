"""Made-up traffic from a seed: an office network, and attacks to plant in it."""
