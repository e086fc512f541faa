"""Basemaps: fitted on normal rows, they place, judge and explain new points."""
