"""Columns of vectors, such as embeddings: how strange one is, and what its neighbours say."""
