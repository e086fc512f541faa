"""Compare methods on your data, or on the whole published benchmark."""
