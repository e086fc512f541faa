"""Data and embeddings of the kinds that trip up a fast implementation."""

import numpy as np

from tests.support.data import blobs

KINDS = ["plain", "clusters", "integers", "decimals", "duplicates", "near-duplicates", "offset"]


def make_case(kind, n_rows, seed):
    rng = np.random.default_rng(seed)
    data = blobs(n_rows, 6, seed=seed)[0] if kind == "clusters" else rng.normal(size=(n_rows, 6))
    if kind in ("duplicates", "near-duplicates"):
        data = data[rng.integers(0, n_rows // 3 + 1, n_rows)]
    if kind == "near-duplicates":
        data = data + 1e-9 * rng.normal(size=data.shape)
    if kind in ("integers", "decimals", "offset"):
        data = np.round(2 * data) / (1 if kind == "integers" else 10)
    embedding = data[:, :2] + (0 if seed % 2 else 0.3 * rng.normal(size=(n_rows, 2)))
    return data + (1e6 if kind == "offset" else 0), embedding
