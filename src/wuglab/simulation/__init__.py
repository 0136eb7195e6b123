"""A design and a model give the same tables that people produce."""
