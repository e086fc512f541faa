"""Data for tests: small made-up sets, and the published files where they are at hand."""

import io
import json
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT.parent / "shared" / "data"
FIVE_SETS = ["density", "clusters", "transition", "outliers", "populations"]


def published_file(name):
    if not PUBLISHED.is_dir():
        pytest.skip("the published data is not beside this checkout")
    return PUBLISHED / name


def published_arrays(name, folder="benchmark"):
    with np.load(published_file(f"{folder}/{name}.npz")) as archive:
        return dict(archive)


def published_figures(name, method):
    return json.loads(published_file("benchmark/published.json").read_text())[name][method]


def blobs(n_rows=300, n_columns=8, n_clusters=3, seed=0):
    """Rows and their labels. Every seed draws from the same clusters."""
    labels = np.arange(n_rows) % n_clusters
    noise = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return noise + 12 * np.eye(n_columns)[labels], labels


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()
