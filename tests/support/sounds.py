"""Made-up recordings of a motor."""

import io

import numpy as np
import soundfile

RATE = 12_000
RESONANCE = 3200


def hum(seconds, seed=0):
    """A few tones in noise."""
    times = np.arange(int(seconds * RATE)) / RATE
    tones = sum(0.05 * np.sin(2 * np.pi * hertz * times + seed) for hertz in (29.7, 367, 1043))
    return (tones + 0.01 * np.random.default_rng(seed).normal(size=len(times))).astype(np.float32)


def worn(seconds, seed=0, size=0.06):
    """With a bearing that knocks 107 times a second, and makes the housing ring."""
    since = np.arange(int(seconds * RATE)) / RATE % (1 / 107)
    ringing = size * np.exp(-600 * since) * np.sin(2 * np.pi * RESONANCE * since)
    return (hum(seconds, seed) + ringing).astype(np.float32)


def write(path, samples, rate=RATE, subtype="PCM_16"):
    soundfile.write(path, samples, rate, subtype)
    return path


def content(samples, rate=RATE, subtype="PCM_16", kind="WAV"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=kind)
    return file.getvalue()
