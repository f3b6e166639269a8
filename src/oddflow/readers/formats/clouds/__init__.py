"""The flow and query logs of cloud networks."""
