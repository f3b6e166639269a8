"""The logs of firewalls."""
