"""Judging points, and each basemap's streams and history."""
