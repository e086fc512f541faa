"""From a table to features: roles, categories, gaps, scales and weights."""
