"""Findings about clusters: split, merged, swapped, too close and too far.

The thresholds are this project's own. `benchmarks/findings.py` measures how often they catch
damage to real maps, and how often they speak of the undamaged ones.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from drcore.metrics.report import Finding, Severity
from drcore.metrics.survey import View, neighbour_shares
from drcore.metrics.values import ratio
from drcore.metrics.wording import finding, listed
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.numerics.distances import distance_matrix, pair_distances

# Each pair of limits is that of a caution, and that of a fault.
# Of the neighbours that would cross a random cut through a cluster, the share that its tear cuts.
_SPLIT = 0.14, 0.25
# A piece has at least so many rows, and this share of its cluster. Nobody has said that a found
# cluster is one kind, so its pieces need more rows.
_PIECE_ROWS = 15
_FOUND_PIECE_ROWS = 24
_PIECE_SHARE = 0.15
# A row links to a neighbour only within this many times the radius of that one's neighbourhood.
_REACH = 2.0
# Two pieces lie apart if their centres are this many times the sum of their radii apart.
_APART = 1.5
# The share of a cluster's neighbours on the map that belong to another, and do so falsely.
_MERGED = 0.1, 0.17
# Found clusters that are nearer than this share of the mean distance may be parts of a single one.
_DISTINCT = 0.5
# By how much two clusters would come nearer to those on which they border, and those to them, if
# they changed places. The unit is the mean distance between clusters on the map.
_SWAPPED = 0.4, 1.0
# A cluster's nearest in one space is wrongly drawn only if the distance is off by these factors.
# A flat map has little room, so it may shorten a distance by more than it may stretch one.
_STRETCH = 2.2
_SHORTENING = 3.0
# A cluster runs into another if this share of its rows' neighbours in the data belong to that.
_JOINED = 0.08
# Distances between clusters are judged if this share of their pairs lie apart on the map.
_LEAST_APART = 0.2
# A message names so many pairs. The finding's fields have them all.
_PAIRS_NAMED = 8

_Pairs = Sequence[tuple[int, int]]


class Relations:
    def __init__(self, view: View) -> None:
        self._view = view
        self._structure = structure = view.structure
        self._count = len(structure.clusters)
        self._near = view.fidelity.neighbourhoods
        self._members = [np.flatnonzero(structure.numbers == n) for n in range(self._count)]
        self._tears = sorted(self._find_tears(), key=lambda tear: -tear[0])

    def findings(self) -> Iterator[Finding]:
        yield from self._split()
        if self._count > 1:
            yield from self._merged()
        # Clusters that lie around or across each other, as batches do, have no places to compare.
        if self._count > 2 and self._true.any() and self._is_apart.mean() > _LEAST_APART:
            yield from self._swapped()
            yield from self._wrong_distances()

    def _split(self) -> Iterator[Finding]:
        tears = self._tears
        if not tears:
            return
        numbers = dict.fromkeys(number for _, number, _ in tears)
        clusters = [self._structure.clusters[number] for number in numbers]
        message = (
            f"The map draws {listed([c.phrase for c in clusters])} in separate pieces, which run "
            "into each other in the data: do not read the pieces as kinds of their own."
        )
        rows = self._view.rows[np.unique(np.concatenate([parts for *_, parts in tears]))]
        yield finding("cluster_split", message, _severity(tears[0][0] > _SPLIT[1]), rows, clusters)

    def _find_tears(self) -> Iterator[tuple[float, int, Ints]]:
        """For each piece that is torn off: how firmly it belongs, its cluster, and both parts."""
        pieces = self._pieces
        fewest = _PIECE_ROWS if self._structure.is_labelled else _FOUND_PIECE_ROWS
        for number, (members, main) in enumerate(zip(self._members, self._mains, strict=True)):
            names, sizes = np.unique(pieces[members], return_counts=True)
            large = names[sizes >= max(fewest, _PIECE_SHARE * len(members))]
            for name in large[large != pieces[main[0]]]:
                piece = members[pieces[members] == name]
                both = np.r_[piece, main]
                ends = pieces[self._near.in_data[both]]
                inner = np.isin(ends, (name, pieces[main[0]]))
                cut = np.sum(inner & (ends != pieces[both, None])) / max(inner.sum(), 1)
                firmness = cut / (2 * len(piece) * len(main) / len(both) ** 2)
                if firmness > _SPLIT[0] and self._lie_apart(piece, main):
                    yield firmness, number, both

    def _merged(self) -> Iterator[Finding]:
        numbers = self._structure.numbers
        in_map, in_data = numbers[self._near.in_map], numbers[self._near.in_data]
        # A row that has neighbours of the other cluster in the data too may lie among that.
        is_false = (in_map[:, :, None] != in_data[:, None, :]).all(axis=2)
        own = np.arange(len(numbers))[:, None]
        mixing = neighbour_shares(numbers, np.where(is_false, self._near.in_map, own), self._count)
        # Rows that are strewn over the whole map have a finding of their own, and merge nothing.
        # They meet a cluster as often as it is large, and its own strays meet the others.
        strewn = np.quantile([self._view.fidelity.dubious[m].mean() for m in self._members], 0.25)
        by_strays = 2 * strewn * np.array(list(map(len, self._members))) / len(numbers)
        excess = mixing - by_strays
        if not self._structure.is_labelled:
            excess *= self._true > _DISTINCT
        if pairs := _worst_pairs(excess, excess > _MERGED[0]):
            template = (
                "The map draws {} on top of each other, though the data keeps them apart: "
                "do not read them as alike."
            )
            yield self._of_pairs(
                "clusters_merged", template, pairs, is_fault=excess.max() > _MERGED[1]
            )

    def _swapped(self) -> Iterator[Finding]:
        borders = self._structure.borders * self._is_whole
        drawn = self._drawn
        is_free = self._is_whole & self._is_apart
        gains: dict[tuple[int, int], float] = {}
        # One exchange may mend what others would, so each is made before the next is sought.
        while True:
            nearer = _exchange_gains(borders + borders.T, drawn)
            # The distances between all clusters must gain too, which they never do on a true map.
            is_better = is_free & (nearer > _SWAPPED[0]) & (_exchange_gains(-self._true, drawn) > 0)
            if not is_better.any():
                break
            a, b = _worst_pairs(nearer, is_better)[0]
            gains[a, b] = nearer[a, b]
            places = np.arange(self._count)
            places[[a, b]] = b, a
            drawn = drawn[np.ix_(places, places)]
            is_free[[a, b]] = is_free[:, [a, b]] = False
        pairs = list(gains)
        if pairs:
            template = (
                "The map would be truer if {} changed places: "
                "do not read anything into what lies next to them."
            )
            is_fault = max(gains.values()) > _SWAPPED[1]
            yield self._of_pairs("clusters_swapped", template, pairs, is_fault=is_fault)

    def _wrong_distances(self) -> Iterator[Finding]:
        true, drawn = self._true, self._drawn
        true_places, drawn_places = _places(true), _places(drawn)
        halfway = self._count / 2
        is_joined = self._joins > _JOINED
        is_far = ((true_places == 1) | is_joined) & (drawn_places > halfway)
        is_far &= self._is_whole & self._is_apart & (drawn > _STRETCH * true)
        if pairs := _worst_pairs(drawn - true, is_far):
            template = (
                "The map draws {} far apart, though they are neighbours in the data: "
                "do not read them as unrelated."
            )
            is_fault = bool(is_joined[is_far].any())
            yield self._of_pairs("clusters_too_far", template, pairs, is_fault=is_fault)
        is_close = (drawn_places == 1) & (true_places > halfway)
        is_close &= self._is_whole & (true > _SHORTENING * drawn)
        if pairs := _worst_pairs(true - drawn, is_close):
            template = (
                "The map draws {} side by side, though they are far apart in the data: "
                "do not read them as related."
            )
            yield self._of_pairs("clusters_too_close", template, pairs, is_fault=False)

    def _of_pairs(self, code: str, template: str, pairs: _Pairs, *, is_fault: bool) -> Finding:
        known = self._structure.clusters
        first, *others = (f"{known[a].phrase} and {known[b].phrase}" for a, b in pairs)
        message = template.format(first)
        if others:
            unnamed = len(others) - _PAIRS_NAMED
            named = others[:_PAIRS_NAMED] + [f"{unnamed} more"] * (unnamed > 0)
            message += f" The same goes for {'; '.join(named)}."
        clusters = [known[number] for number in dict.fromkeys(np.ravel(pairs).tolist())]
        names = [[known[a].name, known[b].name] for a, b in pairs]
        return finding(code, message, _severity(is_fault), None, clusters, names)

    @cached_property
    def _joins(self) -> Floats:
        return neighbour_shares(self._structure.numbers, self._near.in_data, self._count)

    @cached_property
    def _true(self) -> Floats:
        return _in_units_of_the_mean(self._structure.distances)

    @cached_property
    def _drawn(self) -> Floats:
        return _in_units_of_the_mean(self._between_centres)

    @cached_property
    def _is_apart(self) -> Flags:
        radii = self._discs[:, -1]
        return np.asarray(self._between_centres > radii + radii[:, None])

    @cached_property
    def _between_centres(self) -> Floats:
        return distance_matrix(self._discs[:, :-1].copy())

    @cached_property
    def _discs(self) -> Floats:
        return np.array(list(map(self._disc, self._members)))

    @cached_property
    def _is_whole(self) -> Flags:
        """For each pair of clusters, whether neither is split, so that both have a place."""
        is_whole = ~np.isin(np.arange(self._count), [number for _, number, _ in self._tears])
        return np.outer(is_whole, is_whole)

    @cached_property
    def _pieces(self) -> Ints:
        """Rows are in one piece if neighbours on the map, all of their cluster, link them."""
        numbers, in_map, xy = self._structure.numbers, self._near.in_map, self._view.coordinates
        rows = np.arange(len(xy)).repeat(in_map.shape[1])
        lengths = pair_distances(xy, rows, in_map.ravel()).reshape(in_map.shape)
        # A lone row between two pieces has neighbours in both, but is near neither.
        is_short = lengths <= _REACH * lengths[in_map, -1]
        return _components(in_map, is_short & (numbers[in_map] == numbers[:, None]))

    @cached_property
    def _mains(self) -> list[Ints]:
        """Each cluster's largest piece."""
        of_rows = [self._pieces[members] for members in self._members]
        pairs = zip(self._members, of_rows, strict=True)
        return [members[own == np.bincount(own).argmax()] for members, own in pairs]

    def _disc(self, rows: Ints) -> Floats:
        """The median of these rows on the map, and last their median distance from it."""
        xy = self._view.coordinates[rows]
        centre = np.median(xy, axis=0)
        return np.append(centre, np.median(np.linalg.norm(xy - centre, axis=1)))

    def _lie_apart(self, piece: Ints, other: Ints) -> bool:
        a, b = self._disc(piece), self._disc(other)
        return bool(np.linalg.norm(a[:-1] - b[:-1]) > _APART * (a[-1] + b[-1]))


def _components(neighbours: Ints, is_edge: Flags) -> Ints:
    starts = np.r_[0, np.cumsum(is_edge.sum(axis=1))]
    shape = (len(neighbours), len(neighbours))
    graph = csr_array((np.ones(starts[-1]), neighbours[is_edge], starts), shape=shape)
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def _exchange_gains(weights: Floats, distances: Floats) -> Floats:
    """By how much Σ w·d over all pairs falls if a and b change places. Both are symmetric."""
    costs = weights @ distances
    own = costs.diagonal()
    return np.asarray(own + own[:, None] - costs - costs.T - 2 * weights * distances)


def _in_units_of_the_mean(distances: Floats) -> Floats:
    mean = distances.sum(keepdims=True) / (distances.size - len(distances))
    return np.nan_to_num(ratio(distances, mean))


def _places(distances: Floats) -> Ints:
    """Each cluster's place by its distance from each other. A cluster itself has place 0."""
    return np.argsort(np.argsort(distances - np.eye(len(distances)), stable=True), stable=True)


def _worst_pairs(badness: Floats, is_bad: Flags) -> list[tuple[int, int]]:
    """Each pair once, the worst first."""
    pairs = np.sort(np.argwhere(is_bad)[np.argsort(-badness[is_bad], stable=True)])
    return list(dict.fromkeys((a, b) for a, b in pairs.tolist()))


def _severity(is_fault: bool) -> Severity:
    return "fault" if is_fault else "caution"
