"""Scoring an embedding, and comparing methods."""
