"""Adding a whole file of points, which has a result of its own."""
