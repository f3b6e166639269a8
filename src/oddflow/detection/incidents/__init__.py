"""From scored conversations to ranked incidents, with their reasons and evidence."""
