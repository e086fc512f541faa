"""Array types, compiled kernels, distances, clustering and linear algebra."""
