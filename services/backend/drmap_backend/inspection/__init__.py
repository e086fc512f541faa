"""What the page asks about a basemap's rows."""
