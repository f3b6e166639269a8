"""Reruns the experiments of the two papers, beside a sounder protocol."""
