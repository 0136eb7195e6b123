"""Models of category learning, and the response rule."""
