"""From flows to measured conversations and activities."""
