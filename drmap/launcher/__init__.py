"""`drmap serve`: all parts of the service on one machine."""
