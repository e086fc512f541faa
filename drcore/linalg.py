"""Principal components."""

import numpy as np

from drcore.arrays import Floats

_EXACT_SIZE = 2000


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


def leading_axes(centred: Floats, count: int) -> Floats:
    """The first principal axes: exact while that is cheap, else by randomised iteration."""
    if min(centred.shape) <= _EXACT_SIZE:
        return principal_axes(centred)[1][:count]
    from sklearn.utils.extmath import randomized_svd

    return np.asarray(randomized_svd(centred, count, n_oversamples=30, random_state=0)[2])


def project(centred: Floats, axes: Floats, n_components: int) -> Floats:
    """Coordinates along the first axes, and zeros where there are fewer axes than asked for."""
    out = np.zeros((len(centred), n_components))
    out[:, : len(axes)] = centred @ axes[:n_components].T
    return out
