"""Fitting, keeping and exchanging basemaps."""
