"""The calls, one module for each feature. A route only translates."""
