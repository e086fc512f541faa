"""A window's levels: its spectrum in bands, its envelope's spectrum, and its impulsiveness."""

import numpy as np
from scipy import fft

from drcore.numerics.arrays import Floats, Ints, Numbers, Singles
from drcore.tables.waveforms.bands import Bands

# Single precision has nothing but rounding error this far under a window's strongest band.
_FLOOR = 1e-12
_TINY = 1e-36


def levels(windows: Singles, taper: Singles, bands: Bands) -> Floats:
    """In dB, by window and in the order of `bands.names`. A sine of amplitude 1 has -3 dB."""
    # A sensor's offset would leak into the lowest bands.
    tapered = windows - windows.mean(axis=1, keepdims=True)
    tapered *= taper * np.float32(np.sqrt(2 / len(taper) / np.square(taper, dtype=float).sum()))
    spectra = fft.rfft(tapered, overwrite_x=True)
    powers = _band_powers(spectra, bands.edges)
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


def _band_powers(spectra: Numbers, edges: Ints) -> Floats:
    squares = np.square(spectra[:, : edges[-1]].view(np.float32))
    return np.add.reduceat(squares, 2 * edges[:-1], axis=1).astype(np.float64)
