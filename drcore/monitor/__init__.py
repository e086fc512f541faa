"""Basemaps: fitted on normal rows, they place, judge and explain new points.

Start at `basemap`. A fit goes through `derived` to `detector`, and a point through `prediction`.
`archive` is the file format.
"""
