"""Between the columns of a frame and the matrix that is searched."""
