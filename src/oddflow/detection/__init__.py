"""From flows to conversations to incidents."""
