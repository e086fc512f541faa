"""Uploaded and synthetic tables."""
