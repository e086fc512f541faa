"""A window's levels: its spectrum in bands, its envelope's spectrum, and its impulsiveness."""

import numpy as np
from scipy import fft

from drcore.numerics.arrays import Floats, Ints, Numbers, Singles
from drcore.tables.waveforms.bands import Bands

# Single precision has nothing but rounding error this far under a window's strongest band.
_FLOOR = 1e-12
_TINY = 1e-36
# The edges of bands move by up to this share of their frequency, in steps that spread evenly.
_DITHER = 0.015
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def levels(windows: Singles, first: int, taper: Singles, bands: Bands) -> Floats:
    """In dB, by window and in the order of `bands.names`. A sine of amplitude 1 has -3 dB.

    `first` is the first window's number in its recording.
    """
    # A sensor's offset would leak into the lowest bands.
    tapered = windows - windows.mean(axis=1, keepdims=True)
    tapered *= taper * np.float32(np.sqrt(2 / len(taper) / np.square(taper, dtype=float).sum()))
    spectra = fft.rfft(tapered, overwrite_x=True)
    powers = _dithered_powers(spectra, bands.edges, first)
    parts = [powers + _FLOOR * powers.max(axis=1, keepdims=True)]
    for carrier in bands.carriers:
        parts += _of_envelope(spectra[:, slice(*carrier)], bands.envelope_edges(carrier))
    return np.asarray(10 * np.log10(np.hstack(parts) + _TINY))


def _of_envelope(lines: Numbers, edges: Ints) -> list[Floats]:
    """The kurtosis of a band's analytic signal, and the depth to which its power is modulated."""
    size = fft.next_fast_len(lines.shape[1] + int(edges[-1]), real=True)  # Thus nothing aliases.
    signal = fft.ifft(lines, size)
    envelope = np.square(signal.real) + np.square(signal.imag)
    envelope /= envelope.mean(axis=1, keepdims=True) + np.float32(_TINY)
    kurtosis = np.einsum("ij,ij->i", envelope, envelope)[:, None] / size
    depths = _band_powers(fft.rfft(envelope, norm="forward", overwrite_x=True), edges)
    return [kurtosis.astype(np.float64) + _FLOOR, depths + _FLOOR]


def _dithered_powers(spectra: Numbers, edges: Ints, first: int) -> Floats:
    """Each window has its inner edges a little higher or lower.

    A machine's speed varies from day to day, which may take a tone into the next band. Thus the
    normal windows already show that.
    """
    widths = np.diff(edges)
    reach = np.minimum(_DITHER * edges[1:-1], (np.minimum(widths[1:], widths[:-1]) - 1) // 2)
    phases = (first + np.arange(len(spectra))) * _GOLDEN_RATIO % 1
    moves = np.rint(np.outer(2 * phases - 1, np.r_[0, reach, 0])).astype(np.int64)
    pairs = zip(spectra, edges + moves, strict=True)
    return np.concatenate([_band_powers(spectrum[None], own) for spectrum, own in pairs])


def _band_powers(spectra: Numbers, edges: Ints) -> Floats:
    squares = np.square(spectra[:, : edges[-1]].view(np.float32))
    return np.add.reduceat(squares, 2 * edges[:-1], axis=1).astype(np.float64)
