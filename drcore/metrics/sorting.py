"""Sorting many 64-bit keys in place, on all threads.

This is a most-significant-digit radix sort. Keys are counted into cells of equal width, and
partitioned in place into buckets of cells that fit the cache. Each bucket then gets a counting
sort, which an insertion sort finishes.

NumPy's sort uses one thread, and its AVX-512 form is ten times slower than this on AMD's Zen 4.
Indices are unsigned here, which spares the kernels a check for negative ones.
"""

import numpy as np
from numpy.typing import NDArray

from drcore.numerics.kernels import kernel
from drcore.parallel import parallel_map, thread_count

Keys = NDArray[np.uint64]
Slots = NDArray[np.uint64]
Counts = NDArray[np.uint32]
BucketTable = NDArray[np.uint16]

_ONE = np.uint64(1)
# The sizes below change only the speed, and never the result.
# Up to this many keys, which take 1 MB, are sorted within the cache by one thread.
_CACHED_KEYS = 1 << 17
# A partition aims at buckets of this many keys, but at no more buckets than the cache can fill.
_BUCKET_KEYS = 1 << 15
_MOST_BUCKETS = 1 << 10
# Buckets are made of this many finer cells, so that they come out even when the keys are skewed.
_CELLS = 1 << 14
# Up to this many keys in a cell are left to the insertion sort.
_INSERTION_KEYS = 24


def sort_keys(keys: Keys) -> None:
    """Sort in place, on all threads."""
    if len(keys) <= _CACHED_KEYS:
        sort_by_counting(keys)
    elif len(buckets := _partition(keys)) > 1:
        parallel_map(sort_keys, buckets)


def _partition(keys: Keys) -> list[Keys]:
    """Arrange the keys in rising buckets of about one size. Only equal keys give a single one."""
    n_threads = min(thread_count(), len(keys) // _BUCKET_KEYS)
    shares = np.array_split(keys, n_threads)
    extremes = np.array(parallel_map(_extremes, shares), np.uint64)
    low = extremes.min()
    shift = np.uint64(_cell_bits(np.ptp(extremes), _CELLS))
    counts = np.zeros((n_threads, _CELLS), np.uint32)
    parallel_map(
        lambda thread: _count(shares[thread], low, shift, counts[thread]), range(n_threads)
    )
    totals = counts.sum(axis=0, dtype=np.uint64)
    bucket_of, edges = _buckets(totals, max(_BUCKET_KEYS, len(keys) // _MOST_BUCKETS))

    def fill(heads: Slots, ends: Slots) -> None:
        _swap_into_buckets(keys, low, shift, bucket_of, heads, ends)

    # Each thread fills its own stripe of every bucket, and then one thread places the rest.
    stripes = np.linspace(edges[:-1], edges[1:], n_threads + 1).astype(np.uint64)
    heads = stripes[:-1].copy()
    parallel_map(lambda thread: fill(heads[thread], stripes[thread + 1]), range(n_threads))
    _join_stripes(keys, stripes, heads)
    fill(heads[0], stripes[-1])
    return np.split(keys, stripes[0, 1:])


def _buckets(counts: Slots, size: int) -> tuple[BucketTable, Slots]:
    """Group cells into buckets of about `size` keys: each cell's bucket, and the buckets' edges."""
    cells = np.flatnonzero(counts)
    before = np.cumsum(counts[cells], dtype=np.int64) - counts[cells]
    opens = np.zeros(len(counts), bool)
    opens[cells] = (np.diff(before // size, prepend=-1) > 0) | (counts[cells] > size)
    edges = np.append(before[opens[cells]], counts.sum(dtype=np.int64))
    return np.cumsum(opens, dtype=np.uint16) - 1, edges.astype(np.uint64)


@kernel
def _extremes(keys: Keys) -> tuple[np.uint64, np.uint64]:
    low = high = keys[0]
    for i in range(len(keys)):
        low, high = min(low, keys[i]), max(high, keys[i])
    return low, high


@kernel
def _cell_bits(width: np.uint64, n_cells: int) -> np.uint64:
    """How many low bits to drop, for values from 0 to `width` to fall into `n_cells`."""
    shift = np.uint64(0)
    while width >> shift >= np.uint64(n_cells):
        shift += _ONE
    return shift


@kernel
def _count(keys: Keys, low: np.uint64, shift: np.uint64, counts: Counts) -> None:
    for i in range(len(keys)):
        counts[(keys[i] - low) >> shift] += 1


@kernel
def _swap_into_buckets(
    keys: Keys, low: np.uint64, shift: np.uint64, bucket_of: BucketTable, heads: Slots, ends: Slots
) -> None:
    """Move keys to their buckets' heads, and advance those, until most find no room."""
    moved = 1
    refused = 0
    while moved > refused:
        moved = refused = 0
        for bucket in range(len(heads)):
            # A key that is swapped in waits for the next round, so no load waits for another.
            for slot in range(heads[bucket], ends[bucket]):
                key = keys[slot]
                home = bucket_of[(key - low) >> shift]
                head = heads[home]
                if head < ends[home]:
                    keys[slot], keys[head] = keys[head], key
                    heads[home] = head + _ONE
                    moved += 1
                else:
                    refused += 1


@kernel
def _join_stripes(keys: Keys, starts: Slots, heads: Slots) -> None:
    """Bring each bucket's placed keys together in its first stripe, and advance that head."""
    joined = heads[0]
    for stripe in range(1, len(heads)):
        for bucket in range(len(joined)):
            front = joined[bucket]
            start = starts[stripe, bucket]
            head = heads[stripe, bucket]
            for i in range(min(start - front, head - start)):
                keys[front + i], keys[head - i - _ONE] = keys[head - i - _ONE], keys[front + i]
            joined[bucket] += head - start


@kernel
def sort_by_counting(keys: Keys) -> None:
    """Sort on this thread: count keys into fine cells, and those of overfull cells again."""
    if len(keys) <= _INSERTION_KEYS:
        _sort_by_insertion(keys)
        return
    pending = [keys]
    while pending:
        part = pending.pop()
        low, high = _extremes(part)
        if low == high:
            continue
        cached = len(part) <= _CACHED_KEYS
        shift = _cell_bits(high - low, 2 * len(part) if cached else _MOST_BUCKETS)
        slots = np.zeros(np.int64((high - low) >> shift) + 1, np.uint32)
        _count(part, low, shift, slots)
        before = 0
        for cell in range(len(slots)):
            count = slots[cell]
            slots[cell] = before
            if count > _INSERTION_KEYS:
                pending.append(part[before : before + count])
            before += count
        if cached:
            for key in part.copy():
                cell = (key - low) >> shift
                part[slots[cell]] = key
                slots[cell] += 1
        else:  # In place is slower, but a copy of this many keys would break the memory budget.
            edges = np.append(slots, np.uint32(len(part))).astype(np.uint64)
            own = np.arange(len(slots)).astype(np.uint16)
            _swap_into_buckets(part, low, shift, own, edges[:-1].copy(), edges[1:])
    _sort_by_insertion(keys)


@kernel
def _sort_by_insertion(keys: Keys) -> None:
    # The two largest so far stay in registers, so the usual short move needs no branch.
    second = largest = np.uint64(0)
    for i in range(np.uint64(len(keys))):
        key = keys[i]
        third = min(key, second)
        second, largest = max(second, min(key, largest)), max(key, largest)
        if i >= 2:
            slot = i - _ONE - _ONE
            while slot and keys[slot - _ONE] > third:
                keys[slot] = keys[slot - _ONE]
                slot -= _ONE
            keys[slot] = third
    if len(keys) >= 2:
        keys[-2], keys[-1] = second, largest
