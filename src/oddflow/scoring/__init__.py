"""What neighbours say about a row: NNDV, votes, costs, calibration and feature weights."""
