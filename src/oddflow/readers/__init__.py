"""Logs and tables, as sensors write them and as people save them."""
