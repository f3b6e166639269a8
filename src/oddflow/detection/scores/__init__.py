"""How far each conversation goes beyond its neighbours, and how far is too far."""
