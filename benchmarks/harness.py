"""What the benchmarks share: timing, memory, tables and a running service."""

import multiprocessing
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

TABLES = [
    "annthyroid",
    "breastw",
    "cardio",
    "letter",
    "mammography",
    "pendigits",
    "satellite",
    "vowels",
]


def clustered_rows(n_rows: int, n_columns: int, seed: int = 0) -> Any:
    """Seven Gaussian clusters, made without a second array of that size."""
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((n_rows, n_columns))
    rows[np.arange(n_rows), rng.integers(0, 7, n_rows)] += 12
    return rows


def standardised(rows: Any, like: Any = None) -> Any:
    like = np.asarray(rows if like is None else like, float)
    return (rows - like.mean(axis=0)) / np.where(like.std(axis=0) > 0, like.std(axis=0), 1)


def seconds(*contenders: Callable[[], object], repeats: int = 5, warm: bool = True) -> list[float]:
    """The median time of each. They take turns, so that the machine's moods hit all alike."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(repeats + warm):
        for contender, own in zip(contenders, times, strict=True):
            time.sleep(0.2)  # The threads of BLAS and OpenMP spin for a while after a call.
            start = time.perf_counter()
            contender()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[warm:]) for own in times]


def alone(work: Callable[..., float], *arguments: object) -> tuple[float, float]:
    """Run in a fresh process. Gives what `work` returns, and that process's peak memory in GB."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_with_peak, (work, *arguments))


def _with_peak(work: Callable[..., float], *arguments: object) -> tuple[float, float]:
    outcome = work(*arguments)
    # `getrusage` would report the parent's peak if that is higher.
    kilobytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return outcome, int(kilobytes) * 1024 / 1e9


def heading(*titles: str) -> None:
    print("\n| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|")


def row(*cells: object) -> None:
    shown = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(shown) + " |", flush=True)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def service() -> Iterator[str]:
    """`drmap serve` with its default settings. Yields its URL."""
    port = free_port()
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "drmap", "serve", f"--port={port}", f"--data-dir={folder}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as launcher:
            try:
                next(line for line in launcher.stdout or () if "is ready" in line)
                time.sleep(5)  # The worker's second process may still be loading.
                yield f"http://127.0.0.1:{port}"
            finally:
                launcher.terminate()
