"""Small helpers that all layers use: progress callbacks and safe writing."""
