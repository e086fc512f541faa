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
    TAIL,
    kernel_features,
    nearest_clusters,
    strangeness,
)
from drcore.monitor.batches.groups import NORMAL_RANK, SMALLEST_GROUP, find_groups
from drcore.monitor.batches.resampling import Resampled
from drcore.monitor.batches.results import ClusterChange, ColumnChange, DriftReport, NovelGroup
from drcore.monitor.batches.wording import summary
from drcore.monitor.prediction import Predictor
from drcore.monitor.results import AddplotResult
from drcore.monitor.streams.evidence import Judgement
from drcore.numerics.arrays import Floats, Ints, Numbers, Singles, sample_rows
from drcore.preprocessing.schema import Features
from drcore.tables.timeline import moments_of, time_order

_FEWEST_POINTS = 2
# The normal rows, and a batch, are each thinned to so many.
_MOST_ROWS = 20_000
_LANDMARKS = 256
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
# A member of a new group has a p-value below this. Of more points, the strangest are taken.
_SOMEWHAT_STRANGE = 0.25
_MOST_GROUPED = 3000
# Beyond this a z-score says only that it is far, and its square still fits single precision.
_FARTHEST_Z = 1e6


@dataclass(frozen=True)
class BatchTest:
    basemap: Predictor
    clusters: Ints
    """Of the basemap's rows."""
    judgement: Judgement
    rate: float

    def report(self) -> DriftReport:
        if len(self._points) < _FEWEST_POINTS:
            count = len(self._points)
            raise InputError(f"batch: expected at least {_FEWEST_POINTS} points; got {count}")
        normal, batch = (z.clip(-LARGEST_Z, LARGEST_Z) for z in (self._normal, self._batch))
        normal_cells, cells = nearest_clusters(normal, self._normal_clusters, batch)
        known = np.argsort(-np.bincount(normal_cells), stable=True)[:_MOST_CLUSTERS]
        mix = self._resampled(normal_cells[:, None] == known, cells[:, None] == known)
        columns = self._resampled(*(np.hstack([z, np.abs(z)]) for z in (normal, batch)))
        p_values = [
            self._strangeness_p(),
            self._discrepancy_p(normal, batch),
            columns.p_of_largest(),
            *([mix.p_of_length()] if len(known) > 1 else []),
        ]
        # The harmonic mean of dependent p-values is nearly one itself, where it is small.
        p_value = float(harmonic_mean(p_values, _WEIGHTS[: len(p_values)]))
        drifted = p_value <= self.rate
        changed = _discoveries(mix.z_scores()) if drifted else known[:0]
        shares = [np.mean(own[:, None] == known, axis=0) for own in (normal_cells, cells)]
        sources = self.basemap.sources
        clusters = [
            ClusterChange(int(n), sources[n].label, float(shares[0][k]), float(shares[1][k]))
            for k, n in zip(changed, known[changed], strict=True)
        ]
        moved = self._moved(columns.z_scores()) if drifted else []
        groups = self._groups()
        results = list(self._points.values())
        n_anomalies = sum(result.anomaly for result in results)
        return DriftReport(
            drifted=drifted,
            p_value=p_value,
            effect=self._effect(shares[0], shares[1], columns.z_scores()),
            summary=summary(
                drifted, p_value, len(results), n_anomalies, self.rate, clusters, moved, groups
            ),
            n_rows=len(results),
            anomalies=n_anomalies,
            clusters=clusters,
            columns=moved,
            groups=groups,
            notes=self._notes(),
        )

    def _resampled(self, normal: Numbers, batch: Numbers) -> Resampled:
        return Resampled.of(normal, batch, self._n_draws, self._stride)

    def _strangeness_p(self) -> float:
        """Points are ranked among the held-out rows, which the detector has not seen either."""
        calibration = self.basemap.derived.detector.calibration
        normal = strangeness(calibration.p_values(calibration.held_out))
        stride = self._stride and 1
        resampled = Resampled.of(normal, strangeness(self._p_values), self._n_draws, stride)
        return resampled.p_of_largest(either_way=False)

    def _discrepancy_p(self, normal: Singles, batch: Singles) -> float:
        # Landmarks come from both, so that they favour neither.
        pool = np.concatenate([normal, batch[:: self._stride or 1]])
        landmarks = pool[sample_rows(len(pool), _LANDMARKS)]
        own, others = kernel_features(landmarks, normal, batch)
        return Resampled.of(own, others, self._n_draws, self._stride, scaled=False).p_of_length()

    def _moved(self, z_scores: Floats) -> list[ColumnChange]:
        geometry = self.basemap.geometry
        changes: dict[str, ColumnChange] = {}
        for feature in _discoveries(z_scores) % self._normal.shape[1]:
            name = geometry.schema.columns[geometry.monitored_columns[feature]]
            normal, batch = (z[:, feature].astype(np.float64) for z in (self._normal, self._batch))
            shift = (batch.mean() - normal.mean()) / (normal.std() or 1)
            spread = float(batch.std() / normal.std()) if normal.std() else None
            changes.setdefault(name, ColumnChange(name, float(shift), spread))
            if len(changes) == _MOST_COLUMNS:
                break
        return list(changes.values())

    def _effect(self, normal_shares: Floats, shares: Floats, z_scores: Floats) -> float:
        """The largest of three lower bounds on the total variation, less what chance gives each."""
        error = np.sqrt(1 / len(self._normal) + 1 / len(self._batch))
        by_chance = np.sqrt(2 / np.pi * normal_shares * (1 - normal_shares)).sum() * error
        of_mix = (np.abs(shares - normal_shares).sum() - by_chance) / 2
        p_values = np.sort(self._p_values)
        of_strangeness = np.max(np.arange(1, len(p_values) + 1) / len(p_values) - p_values)
        feature = int(np.abs(z_scores).argmax()) % self._normal.shape[1]
        normal, batch = (np.sort(z[:, feature]) for z in (self._normal, self._batch))
        below = [np.searchsorted(own, batch, "right") / len(own) for own in (normal, batch)]
        # The largest of so many gaps lies about this many standard errors out by chance.
        of_column = np.abs(below[0] - below[1]).max() - error * np.sqrt(np.log(len(z_scores)) / 2)
        return float(np.clip(max(of_mix, of_strangeness - error / 2, of_column), 0, 1))

    def _groups(self) -> list[NovelGroup]:
        strange = [p for p in self._points.items() if p[1].p_value <= _SOMEWHAT_STRANGE]
        chosen = sorted(strange, key=lambda point: -point[1].score)[:_MOST_GROUPED]
        if len(chosen) < SMALLEST_GROUP:
            return []
        rows = np.array([row for row, _ in chosen])
        results = [result for _, result in chosen]
        points = self._z_scores(self.judgement.features, rows)
        peers = np.array([result.nearest[:NORMAL_RANK][-1] for result in results])
        scales = self.basemap.derived.detector.index_scales
        to_normal = np.linalg.norm((points - self._rows_z_scores(peers)) * scales, axis=1)
        density = len(self._points) / len(self._in_time)
        is_strange = np.array([result.p_value <= TAIL or result.anomaly for result in results])
        return [
            NovelGroup(
                rows[members].tolist(),
                [own_id for n in members if (own_id := results[n].id) is not None],
                Counter(results[n].source for n in members).most_common(1)[0][0],
            )
            for members in find_groups(points * scales, to_normal, is_strange, density)
        ]

    def _notes(self) -> list[str]:
        notes = []
        if count := len(self.judgement.results) - len(self._points):
            notes.append(f"{count:,} row(s) are unreadable or stopped, and were left out")
        if self._stride:
            notes.append(
                "the normal rows are a record in time, so the batch is set against its stretches"
            )
        return notes

    @cached_property
    def _points(self) -> dict[int, AddplotResult]:
        """Those that count, by their position in the batch."""
        results = enumerate(self.judgement.results)
        return {n: r for n, r in results if isinstance(r, AddplotResult) and not r.stopped}

    @cached_property
    def _tested(self) -> Ints:
        """The positions of the points whose features are measured."""
        rows = np.array(list(self._points))
        return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS)).astype(np.int64)]

    @cached_property
    def _p_values(self) -> Floats:
        return np.array([self._points[row].p_value for row in self._tested.tolist()])

    @cached_property
    def _batch(self) -> Singles:
        return self._z_scores(self.judgement.features, self._tested)

    @cached_property
    def _in_time(self) -> Ints:
        """The numbers of all normal rows."""
        basemap = self.basemap
        order = time_order(moments_of(basemap.table, basemap.geometry.schema.columns_with("time")))
        rows = np.arange(len(basemap.table)) if order is None else order
        return rows[~np.isin(rows, basemap.derived.left_out)]

    @cached_property
    def _stride(self) -> int | None:
        """As in `Resampled.of`."""
        return (
            -(-len(self._in_time) // _MOST_ROWS)
            if self.basemap.derived.streams.is_ordered
            else None
        )

    @cached_property
    def _normal_rows(self) -> Ints:
        rows = self._in_time
        return rows[:: self._stride] if self._stride else rows[sample_rows(len(rows), _MOST_ROWS)]

    @cached_property
    def _normal(self) -> Singles:
        return self._rows_z_scores(self._normal_rows)

    @property
    def _normal_clusters(self) -> Ints:
        return self.clusters[self._normal_rows]

    @property
    def _n_draws(self) -> int:
        return int(np.clip(_DRAWS_PER_RATE / self.rate, *_DRAWS))

    def _rows_z_scores(self, rows: Ints) -> Singles:
        features = self.basemap.geometry.schema.encode(self.basemap.table.take(rows))
        return self._z_scores(features, slice(None))

    def _z_scores(self, features: Features, rows: Ints | slice) -> Singles:
        geometry = self.basemap.geometry
        values = geometry.select_monitored(geometry.normalise(features)[rows])
        z_scores = self.basemap.derived.detector.standardise(values, np.zeros((1, values.shape[1])))
        return z_scores.clip(-_FARTHEST_Z, _FARTHEST_Z, out=z_scores).astype(np.float32)


def _discoveries(z_scores: Floats) -> Ints:
    """The features that Benjamini and Hochberg's rule calls changed, the plainest first."""
    order = np.argsort(-np.abs(z_scores), stable=True)
    p_values = 2 * ndtr(-np.abs(z_scores[order]))
    passed = np.flatnonzero(
        p_values <= _FALSE_DISCOVERIES * np.arange(1, len(order) + 1) / len(order)
    )
    return order[: passed[-1] + 1 if len(passed) else 0]
