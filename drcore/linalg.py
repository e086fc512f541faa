"""Principal components."""

import numpy as np

from drcore.arrays import Floats


def principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """The variances, largest first, and the axes as rows. Axes without variance are left out."""
    n_rows, n_columns = centred.shape
    wide = n_columns > n_rows
    squares, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(squares > max(squares[-1], 0.0) * 1e-13)[::-1]
    axes = vectors[:, kept].T
    if wide:
        axes = axes @ centred / np.sqrt(squares[kept])[:, None]
    # An eigenvector's sign is arbitrary; fixing it keeps a refit from mirroring the map.
    largest = axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]
    return squares[kept] / n_rows, np.ascontiguousarray(axes * np.sign(largest)[:, None])


def project(centred: Floats, axes: Floats, n_components: int) -> Floats:
    """Coordinates along the first axes, and zeros where there are fewer axes than asked for."""
    out = np.zeros((len(centred), n_components))
    out[:, : len(axes)] = centred @ axes[:n_components].T
    return out
