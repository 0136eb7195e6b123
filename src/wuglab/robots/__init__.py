"""Model-driven participants, who use the same protocol as a browser."""
