"""Named keys and their roles."""
