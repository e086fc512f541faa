"""Which workers are alive, and which methods they offer."""
