"""Making a design better before it is run."""
