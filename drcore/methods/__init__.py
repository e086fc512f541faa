"""Ways to draw rows in two dimensions, behind one interface."""
