"""The user's data, of whatever kind, as columns of numbers or labels."""
