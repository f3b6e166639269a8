"""Logs of the programs that watch packets or hosts."""
