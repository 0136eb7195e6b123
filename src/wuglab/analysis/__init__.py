"""Summaries of responses."""
