"""Monitors: named streams that outlive their basemaps."""
