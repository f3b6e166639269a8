"""What neighbours say about a point: NNDV, votes and costs."""
