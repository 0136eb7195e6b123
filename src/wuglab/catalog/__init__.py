"""The built-in studies, and what their papers claim."""
