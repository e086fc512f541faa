"""Sets of pairs of rows, which can be counted, listed and sampled without being held."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drcore.numerics.arrays import Flags, Ints
from drcore.numerics.distances import pair_offset
from drcore.numerics.kernels import kernel
from drcore.parallel import chunk_slices

# The pairs that are listed at once, which bounds the memory for their indices.
_CHUNK = 1 << 18


@dataclass(frozen=True)
class PairSet:
    """Row `order[a]` is paired with each of the rows `order[start[a]:stop[a]]`."""

    order: Ints
    start: Ints
    stop: Ints

    @classmethod
    def among(cls, rows: Ints) -> PairSet:
        """All pairs of these rows."""
        return cls(rows, np.arange(1, len(rows) + 1), np.full(len(rows), len(rows)))

    @classmethod
    def touching(cls, chosen: Flags) -> PairSet:
        """Pairs with at least one chosen row."""
        order = np.argsort(~chosen, kind="stable")
        return cls(order, np.arange(1, chosen.sum() + 1), np.full(chosen.sum(), len(chosen)))

    @classmethod
    def within(cls, groups: Ints, reach: int | None = None) -> PairSet:
        """Pairs in one group, at most `reach` of the group's rows apart."""
        order, ends = _by_group(groups)
        start = np.arange(1, len(groups) + 1)
        return cls(order, start, ends if reach is None else np.minimum(ends, start + reach))

    @classmethod
    def across(cls, groups: Ints) -> PairSet:
        """Pairs whose rows are in different groups."""
        order, ends = _by_group(groups)
        return cls(order, ends, np.full(len(groups), len(groups)))

    def __len__(self) -> int:
        return int(self._before[-1])

    def chunks(self) -> Iterator[tuple[Ints, Ints]]:
        for span in chunk_slices(len(self), _CHUNK):
            yield self._at(np.arange(span.start, span.stop))

    def sample(self, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """All pairs if there are no more than `size`, else that many independent draws."""
        if len(self) <= size:
            return self._at(np.arange(len(self)))
        first, second = self._at(np.sort(rng.integers(0, len(self), size)))
        shuffled = rng.permutation(size)
        return first[shuffled], second[shuffled]

    @cached_property
    def _before(self) -> Ints:
        """For each place in `order`, the number of its first pair; and last, the total."""
        return np.concatenate([[0], np.cumsum(self.stop - self.start)])

    def _at(self, rising_numbers: Ints) -> tuple[Ints, Ints]:
        """The two rows of each of the pairs with these numbers."""
        first = np.empty_like(rising_numbers)
        second = np.empty_like(rising_numbers)
        _fill_pairs(rising_numbers, self._before, self.start, self.order, first, second)
        return first, second


def random_pairs(n_rows: int, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Independent draws of two different rows."""
    first = rng.integers(0, n_rows, count)
    return first, (first + rng.integers(1, n_rows, count)) % n_rows


def _by_group(groups: Ints) -> tuple[Ints, Ints]:
    """The rows sorted by group, and for each of them the place at which its group ends."""
    order = np.argsort(groups, kind="stable")
    return order, np.cumsum(np.bincount(groups))[groups[order]]


def condensed_index(n_rows: int, first: Ints, second: Ints) -> Ints:
    """Where each pair of two different rows is in a condensed matrix."""
    index = np.empty_like(first)
    _fill_index(n_rows, first, second, index)
    return index


@kernel
def _fill_pairs(
    numbers: Ints, before: Ints, start: Ints, order: Ints, first: Ints, second: Ints
) -> None:
    a = 0
    for slot, number in enumerate(numbers):
        while before[a + 1] <= number:
            a += 1
        first[slot] = order[a]
        second[slot] = order[start[a] + number - before[a]]


@kernel
def _fill_index(n_rows: int, first: Ints, second: Ints, index: Ints) -> None:
    for slot in range(len(first)):
        i, j = min(first[slot], second[slot]), max(first[slot], second[slot])
        index[slot] = pair_offset(n_rows, i) + j
