"""The test of a batch. Four permutation tests each see one kind of change, and are then combined.

They look at the mix of clusters, the points' strangeness, each column's level and spread, and the
whole distribution, by the maximum mean discrepancy (MMD; Gretton et al., 2012).
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import harmonic_mean

import numpy as np
from scipy.special import ndtr

from drcore.errors import InputError
from drcore.monitor.batches.features import (
    LARGEST_Z,
    kernel_features,
    nearest_clusters,
    strangeness,
)
from drcore.monitor.batches.groups import NORMAL_RANK, SMALLEST_GROUP, find_groups
from drcore.monitor.batches.resampling import Resampled
from drcore.monitor.batches.results import ClusterChange, ColumnChange, DriftReport, NovelGroup
from drcore.monitor.batches.sides import Sides
from drcore.monitor.batches.wording import summary
from drcore.monitor.results import AddplotResult
from drcore.monitor.vectors.topics import telling_words, texts_in, word_shares
from drcore.numerics.arrays import Floats, Ints, Numbers, Singles, sample_rows

_FEWEST_POINTS = 2
# The kernel's matrix has about so many cells, which is all of them for a batch of 100 rows.
_KERNEL_CELLS = 2_000_000
_LANDMARKS = 256, 1300
# More normal rows than this for each point would add little to the MMD's power.
_ROWS_PER_POINT = 12
# Topics all lie about equally far apart, so a kernel must be this much narrower to tell them apart.
_TOPIC_WIDTH = 0.3
# The tests' shares of the false-alarm rate: strangeness, MMD, columns and mix. MMD has the most,
# since the changes that only it sees are the faint ones.
_WEIGHTS = 0.15, 0.6, 0.125, 0.125
# So many draws, over the rate, let a single one of the tests decide with room to spare.
_DRAWS_PER_RATE = 15
_DRAWS = 1500, 20_000
# Of the clusters and columns that are named as changed, about this share may be chance.
_FALSE_DISCOVERIES = 0.1
_MOST_COLUMNS = 10
# The mix is tested among so many of the largest clusters.
_MOST_CLUSTERS = 200
# A member of a new group has a p-value below the first, and half of its members have one below the
# second. Of more points, the strangest are taken.
_SOMEWHAT_STRANGE = 0.4
_STRANGE = 0.15
_MOST_GROUPED = 3000
_QUOTED = 5


@dataclass(frozen=True)
class BatchTest:
    sides: Sides
    clusters: Ints
    """Of the basemap's rows."""
    rate: float

    def report(self) -> DriftReport:
        if len(self.sides.points) < _FEWEST_POINTS:
            count = len(self.sides.points)
            raise InputError(f"batch: expected at least {_FEWEST_POINTS} points; got {count}")
        normal, batch = self.sides.places()
        normal_cells, cells = nearest_clusters(normal, self.clusters[self.sides.normal_rows], batch)
        known = np.argsort(-np.bincount(normal_cells), stable=True)[:_MOST_CLUSTERS]
        mix = self._resampled(normal_cells[:, None] == known, cells[:, None] == known)
        # A vector's strangeness has its own test, and is no level that a reader would know.
        vectors = self.sides.basemap.geometry.schema.vector_features
        is_plain = ~np.isin(np.arange(self.sides.batch.shape[1]), vectors)
        clipped = (
            z.clip(-LARGEST_Z, LARGEST_Z) * is_plain for z in (self.sides.normal, self.sides.batch)
        )
        columns = self._resampled(*(np.hstack([z, np.abs(z)]) for z in clipped))
        p_values = [
            self._strangeness_p(),
            self._discrepancy_p(normal, batch),
            columns.p_of_largest(),
            mix.p_of_length(),
        ]
        weights = np.multiply(_WEIGHTS, [True, True, bool(is_plain.any()), len(known) > 1]).tolist()
        # The harmonic mean of dependent p-values is nearly one itself, where it is small.
        p_value = float(harmonic_mean(p_values, weights))
        drifted = p_value <= self.rate
        changed = _discoveries(mix.z_scores()) if drifted else known[:0]
        shares = [np.mean(own[:, None] == known, axis=0) for own in (normal_cells, cells)]
        sources = self.sides.basemap.sources
        clusters = [
            ClusterChange(int(n), sources[n].label, float(shares[0][k]), float(shares[1][k]))
            for k, n in zip(changed, known[changed], strict=True)
        ]
        moved = self._moved(columns.z_scores()) if drifted else []
        groups = self._groups()
        results = list(self.sides.points.values())
        n_anomalies = sum(result.anomaly for result in results)
        n_untested = len(self.sides.judgement.results) - len(results)
        return DriftReport(
            drifted=drifted,
            p_value=p_value,
            effect=self._effect(shares[0], shares[1], columns.z_scores()),
            summary=summary(
                drifted, p_value, len(results), n_anomalies, self.rate, clusters, moved, groups
            )
            + f" {n_untested:,} more could not be tested." * bool(n_untested),
            n_rows=len(results),
            anomalies=n_anomalies,
            clusters=clusters,
            columns=moved,
            groups=groups,
            notes=self._notes(),
        )

    def _resampled(self, normal: Numbers, batch: Numbers) -> Resampled:
        return Resampled.of(normal, batch, self._n_draws, self.sides.stride)

    def _strangeness_p(self) -> float:
        """Points are ranked among the held-out rows, which the detector has not seen either."""
        calibration = self.sides.basemap.derived.detector.calibration
        of_vectors = bool(self.sides.basemap.derived.vectors)
        normal, batch = (
            strangeness(p_values, of_vectors=of_vectors)
            for p_values in (calibration.p_values(calibration.held_out), self._p_values)
        )
        resampled = Resampled.of(normal, batch, self._n_draws, self.sides.stride and 1)
        return resampled.p_of_largest(either_way=False)

    def _discrepancy_p(self, normal: Singles, batch: Singles) -> float:
        if not self.sides.stride:
            normal = normal[
                sample_rows(len(normal), max(_ROWS_PER_POINT * len(batch), _LANDMARKS[1]))
            ]
        # Landmarks come from both, so that they favour neither.
        pool = np.concatenate([normal, batch[:: self.sides.stride or 1]])
        landmarks = pool[
            sample_rows(len(pool), int(np.clip(_KERNEL_CELLS / len(pool), *_LANDMARKS)))
        ]
        narrowing = _TOPIC_WIDTH if self.sides.basemap.derived.vectors else 1
        own, others = kernel_features(landmarks, narrowing, normal, batch)
        return Resampled.of(
            own, others, self._n_draws, self.sides.stride, scaled=False
        ).p_of_length()

    def _moved(self, z_scores: Floats) -> list[ColumnChange]:
        geometry = self.sides.basemap.geometry
        changes: dict[str, ColumnChange] = {}
        for feature in _discoveries(z_scores) % self.sides.normal.shape[1]:
            name = geometry.schema.columns[geometry.monitored_columns[feature]]
            normal, batch = (
                z[:, feature].astype(np.float64) for z in (self.sides.normal, self.sides.batch)
            )
            shift = (batch.mean() - normal.mean()) / (normal.std() or 1)
            spread = float(batch.std() / normal.std()) if normal.std() else None
            changes.setdefault(name, ColumnChange(name, float(shift), spread))
            if len(changes) == _MOST_COLUMNS:
                break
        return list(changes.values())

    def _effect(self, normal_shares: Floats, shares: Floats, z_scores: Floats) -> float:
        """The largest of three lower bounds on the total variation, less what chance gives each."""
        error = np.sqrt(1 / len(self.sides.normal) + 1 / len(self.sides.batch))
        by_chance = np.sqrt(2 / np.pi * normal_shares * (1 - normal_shares)).sum() * error
        of_mix = (np.abs(shares - normal_shares).sum() - by_chance) / 2
        p_values = np.sort(self._p_values)
        of_strangeness = np.max(np.arange(1, len(p_values) + 1) / len(p_values) - p_values)
        feature = int(np.abs(z_scores).argmax()) % self.sides.normal.shape[1]
        normal, batch = (np.sort(z[:, feature]) for z in (self.sides.normal, self.sides.batch))
        below = [np.searchsorted(own, batch, "right") / len(own) for own in (normal, batch)]
        # The largest of so many gaps lies about this many standard errors out by chance.
        of_column = np.abs(below[0] - below[1]).max() - error * np.sqrt(np.log(len(z_scores)) / 2)
        of_column *= bool(z_scores.any())
        return float(np.clip(max(of_mix, of_strangeness - error / 2, of_column), 0, 1))

    def _groups(self) -> list[NovelGroup]:
        strange = [p for p in self.sides.points.items() if p[1].p_value <= _SOMEWHAT_STRANGE]
        chosen = sorted(strange, key=lambda point: -point[1].score)[:_MOST_GROUPED]
        if len(chosen) < SMALLEST_GROUP:
            return []
        rows = np.array([row for row, _ in chosen])
        results = [result for _, result in chosen]
        points, to_normal = self._with_distances(rows, results)
        density = len(self.sides.points) / len(self.sides.in_time)
        is_strange = np.array([result.p_value <= _STRANGE or result.anomaly for result in results])
        groups = find_groups(points, to_normal, is_strange, density)
        return [
            NovelGroup(
                rows[members].tolist(),
                [own_id for n in members if (own_id := results[n].id) is not None],
                Counter(results[n].source for n in members).most_common(1)[0][0],
                [text for n in members[:_QUOTED] if (text := results[n].text) is not None],
                self._name([results[n].text or "" for n in members]),
            )
            for members in groups
        ]

    def _with_distances(self, rows: Ints, results: list[AddplotResult]) -> tuple[Floats, Floats]:
        """These points as numbers, and their distances to the normal rows."""
        sides = self.sides
        if models := sides.basemap.derived.vectors:
            to_normal = np.sqrt(2 * sides.judgement.vectors[0].distances[rows, NORMAL_RANK - 1])
            return models[0].directions(sides.judgement.features.vectors[0][rows]), to_normal
        points = sides.points_z_scores(rows)
        peers = np.array([result.nearest[:NORMAL_RANK][-1] for result in results])
        scales = sides.basemap.derived.detector.index_scales
        return points * scales, np.linalg.norm(
            (points - sides.rows_z_scores(peers)) * scales, axis=1
        )

    def _name(self, texts: list[str]) -> str | None:
        basemap = self.sides.basemap
        if (column := basemap.geometry.schema.text_column) is None:
            return None
        usual = word_shares(texts_in(basemap.table, column, self.sides.in_time))
        return ", ".join(telling_words(word_shares(texts), usual)) or None

    def _notes(self) -> list[str]:
        notes = []
        if count := len(self.sides.judgement.results) - len(self.sides.points):
            notes.append(
                f"{count:,} row(s) are unreadable, stopped or without a vector, and were left out"
            )
        if self.sides.stride:
            notes.append(
                "the normal rows are a record in time, so the batch is set against its stretches"
            )
        return notes

    @cached_property
    def _p_values(self) -> Floats:
        return np.array([self.sides.points[row].p_value for row in self.sides.tested.tolist()])

    @property
    def _n_draws(self) -> int:
        return int(np.clip(_DRAWS_PER_RATE / self.rate, *_DRAWS))


def _discoveries(z_scores: Floats) -> Ints:
    """The features that Benjamini and Hochberg's rule calls changed, the plainest first."""
    order = np.argsort(-np.abs(z_scores), stable=True)
    p_values = 2 * ndtr(-np.abs(z_scores[order]))
    passed = np.flatnonzero(
        p_values <= _FALSE_DISCOVERIES * np.arange(1, len(order) + 1) / len(order)
    )
    return order[: passed[-1] + 1 if len(passed) else 0]
