"""Principal component analysis: exact, and by randomised subspace iteration."""

import numpy as np

from drcore.numerics.arrays import Floats

# An eigenvalue below this share of the largest is rounding error.
RANK_TOLERANCE = 1e-13
# An exact decomposition takes cubic time, which is about a second for a matrix of this side.
_EXACT_SIZE = 2000
# Subspace iteration carries this many extra vectors, the usual oversampling.
_OVERSAMPLING = 10
# Axes that become a map's coordinates get more passes than an estimate of the spectrum needs.
_PASSES_FOR_AXES = 8


def principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """The variances, largest first, and the axes as rows. Axes without variance are left out."""
    n_rows, n_columns = centred.shape
    wide = n_columns > n_rows
    squares, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(squares > max(squares[-1], 0.0) * RANK_TOLERANCE)[::-1]
    axes = vectors[:, kept].T
    if wide:
        axes = axes @ centred / np.sqrt(squares[kept])[:, None]
    return squares[kept] / n_rows, _signed(axes)


def leading_axes(centred: Floats, count: int) -> Floats:
    """The first principal axes: exact while that is cheap, else by randomised iteration."""
    if min(centred.shape) <= _EXACT_SIZE:
        return principal_axes(centred)[1][:count]
    return leading_spectrum(centred, count, passes=_PASSES_FOR_AXES)[1]


def leading_spectrum(centred: Floats, count: int, passes: int = 3) -> tuple[Floats, Floats]:
    """The largest sums of squares and their axes, by subspace iteration from a fixed start."""
    # scikit-learn's randomized_svd is slower, by several times on the narrow tables that are usual.
    width = min(count + _OVERSAMPLING, *centred.shape)
    basis = np.random.default_rng(0).normal(size=(centred.shape[1], width))
    for _ in range(passes):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    variances, rotation = principal_axes(centred @ basis)
    return variances[:count] * centred.shape[0], _signed(rotation[:count] @ basis.T)


def project(centred: Floats, axes: Floats, n_components: int) -> Floats:
    """Coordinates along the first axes, and zeros where there are fewer axes than asked for."""
    out = np.zeros((centred.shape[0], n_components))
    out[:, : len(axes)] = centred @ axes[:n_components].T
    return out


def _signed(axes: Floats) -> Floats:
    """An eigenvector's sign is arbitrary; fixing it keeps a refit from mirroring the map."""
    largest = axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]
    return np.ascontiguousarray(axes * np.sign(largest)[:, None])
