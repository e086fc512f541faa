import pytest

from drcore.parallel import chunk_slices, parallel_map


@pytest.mark.parametrize("threads", ["1", "2", "7"])
def test_results_keep_their_order_even_when_nested(monkeypatch, threads):
    monkeypatch.setenv("DRMAP_THREADS", threads)
    sums = parallel_map(lambda n: sum(parallel_map(abs, range(n))), range(30))
    assert sums == [n * (n - 1) // 2 for n in range(30)]


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / (n - 40), range(100))


def test_spans_cover_the_range():
    assert chunk_slices(5, 2) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert chunk_slices(0, 2) == []
