"""Work that runs on a worker."""
