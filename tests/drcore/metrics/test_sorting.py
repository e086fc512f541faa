import numpy as np
import pytest

from drcore.metrics.sorting import sort_by_counting, sort_keys

TOP = 2**64 - 1
KEYS = {
    "uniform": lambda rng, n: rng.integers(0, TOP, n, np.uint64, endpoint=True),
    "bell": lambda rng, n: rng.normal(2.0**62, 2.0**55, n),
    "of every magnitude": lambda rng, n: 2.0 ** rng.uniform(0, 63, n),
    "few values": lambda rng, n: rng.integers(0, 5, n) << 60,
    "nested crowds": lambda rng, n: (rng.integers(0, 2, (n, 6)) << np.arange(0, 60, 10)).sum(1),
    "nearly all equal": lambda rng, n: np.where(rng.random(n) < 1e-4, rng.integers(0, 9, n), 4),
    "all equal": lambda rng, n: np.full(n, 7),
    "both extremes": lambda rng, n: np.array([0, 1, TOP], np.uint64)[rng.integers(0, 3, n)],
    "rising": lambda rng, n: np.arange(n),
    "falling": lambda rng, n: np.arange(n)[::-1],
    # The stripes of one thread then hold none of the keys that belong there.
    "in two blocks": lambda rng, n: (
        rng.integers(0, 9, n) + (np.arange(n) * 4 // max(n, 1) % 2 << 40)
    ),
}


@pytest.mark.parametrize("threads", ["1", "2", "5"])
@pytest.mark.parametrize("kind", KEYS)
def test_keys_come_out_as_numpy_sorts_them(monkeypatch, kind, threads):
    monkeypatch.setenv("DRMAP_THREADS", threads)
    rng = np.random.default_rng(0)
    for n in (0, 1, 2, 3, 24, 25, 1000, 2**17, 2**17 + 1, 500_003):
        keys = KEYS[kind](rng, n).astype(np.uint64)
        expected = np.sort(keys)
        for sort in sort_keys, sort_by_counting:
            sort(own := keys.copy())
            assert np.array_equal(own, expected)
