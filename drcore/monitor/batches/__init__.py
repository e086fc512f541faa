"""Whether a batch of points, taken as a whole, differs from a basemap's normal rows."""
