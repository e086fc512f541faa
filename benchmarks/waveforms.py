"""Recordings: faint bearing faults, and reading an hour beside SciPy's spectrogram.

python benchmarks/waveforms.py FOLDER [bearings] [hour], where FOLDER holds waveforms/.
"""

import io
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import soundfile
from harness import alone, heading, row, seconds
from scipy import signal

import drcore

RATE = 12_000


def wav(samples: Any, rate: int = RATE, subtype: str = "FLOAT") -> bytes:
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format="WAV")
    return file.getvalue()


def bearings(folder: Path) -> None:
    faults = dict(np.load(folder / "waveforms/bearing.npz"))
    original = faults.pop("normal")
    healthy = signal.resample_poly(original, 1, 4)
    normal, rest = np.split(healthy, [cut := int(0.6 * len(healthy))])
    basemap = drcore.Basemap.fit(drcore.read_waveform(wav(normal)))

    def judged(file: bytes) -> list[str]:
        (found,) = basemap.judge_recordings(file)
        return [f"{found.anomalies / found.n_windows:.0%}", found.verdict]

    heading("The healthy rest", "Windows flagged", "File")
    row("12 kHz", *judged(wav(rest)))
    for name, subtype in ("float", "FLOAT"), ("16-bit", "PCM_16"):
        row(f"48 kHz, {name}", *judged(wav(original[4 * cut :], 48_000, subtype)))
    heading("Fault", "10 dB under: windows", "File", "20 dB under: windows", "File")
    for name, fault in faults.items():
        scaled = fault[: len(rest)] * rest.std() / fault[: len(rest)].std()
        row(name, *judged(wav(rest + scaled / 10**0.5)), *judged(wav(rest + scaled / 10)))


def read(path: Path) -> float:
    start = time.perf_counter()
    drcore.read_waveform(path)
    return time.perf_counter() - start


def hour(folder: Path) -> None:
    rng = np.random.default_rng(0)
    with TemporaryDirectory() as temporary:
        path = Path(temporary, "hour.wav")
        with soundfile.SoundFile(path, "w", 48_000, 1, "PCM_16") as file:
            for _ in range(60):
                file.write(0.1 * rng.standard_normal(60 * 48_000, np.float32))
        memory = alone(read, path)[1]
        options = drcore.read_waveform(path).origin.options
        size = round(options.window * 48_000)
        samples = soundfile.read(path, dtype="float32")[0]
        ours, theirs = seconds(
            lambda: read(path),
            lambda: signal.spectrogram(samples, 48_000, "hann", size, int(size * options.overlap)),
            repeats=3,
        )
    heading("Window", "drmap, s", "Spectrogram, s", "Ratio", "drmap's peak memory, MB")
    row(f"{size:,}", ours, theirs, f"{ours / theirs:.2f}", f"{1000 * memory:.0f}")


if __name__ == "__main__":
    parts = {"bearings": bearings, "hour": hour}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
