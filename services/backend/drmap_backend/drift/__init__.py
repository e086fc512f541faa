"""Testing a batch as a whole."""
