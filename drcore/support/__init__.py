"""Small helpers that all layers use: progress callbacks, atomic writing and documentation."""
