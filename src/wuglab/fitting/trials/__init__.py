"""Fits to trials, in which each person can have a response rule of their own."""
