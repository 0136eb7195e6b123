"""Models that see a whole board of items at once."""
