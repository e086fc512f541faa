"""Judging points, and recording them in the history of a basemap or a monitor."""
