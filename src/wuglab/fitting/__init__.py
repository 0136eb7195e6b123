"""Likelihood, search, intervals and model comparison."""
