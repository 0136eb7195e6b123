"""Simulated populations, on which `compare` must give the right answer."""
