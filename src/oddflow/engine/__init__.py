"""Runs the steps of a job over partitions, in memory, through temporary files or on Dask."""
