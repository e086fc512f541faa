"""The two sides of a batch's test: samples of the normal rows and of the batch, as numbers."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from drcore.monitor.batches.features import LARGEST_Z
from drcore.monitor.prediction import Predictor
from drcore.monitor.results import AddplotResult
from drcore.monitor.streams.evidence import Judgement
from drcore.numerics.arrays import Floats, Ints, Singles, sample_rows
from drcore.numerics.index import rows_numbered
from drcore.preprocessing.schema import Features
from drcore.preprocessing.weighting import VECTOR_WEIGHT
from drcore.tables.timeline import moments_of, time_order

# The normal rows, and a batch, are each thinned to so many.
_MOST_ROWS = 20_000
# Beyond this a z-score says only that it is far, and its square still fits single precision.
_FARTHEST_Z = 1e6


@dataclass(frozen=True)
class Sides:
    basemap: Predictor
    judgement: Judgement

    @cached_property
    def points(self) -> dict[int, AddplotResult]:
        """Those that count, by their position in the batch. One without its vector has no place."""
        features = self.judgement.features
        vectors = features.values[:, self.basemap.geometry.schema.vector_features]
        results = compress(enumerate(self.judgement.results), ~np.isnan(vectors).any(axis=1))
        return {n: r for n, r in results if isinstance(r, AddplotResult) and not r.stopped}

    @cached_property
    def tested(self) -> Ints:
        """The positions of the points whose features are measured."""
        rows = np.array(list(self.points))
        return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS)).astype(np.int64)]

    @cached_property
    def in_time(self) -> Ints:
        """The numbers of all normal rows."""
        basemap = self.basemap
        order = time_order(moments_of(basemap.table, basemap.geometry.schema.columns_with("time")))
        rows = np.arange(len(basemap.table)) if order is None else order
        is_empty = np.isnan(basemap.table.values[:, list(basemap.geometry.schema.lengths)])
        return rows[~np.isin(rows, basemap.derived.left_out) & ~is_empty.any(axis=1)[rows]]

    @cached_property
    def stride(self) -> int | None:
        """As in `Resampled.of`."""
        is_ordered = self.basemap.derived.streams.is_ordered
        return -(-len(self.in_time) // _MOST_ROWS) if is_ordered else None

    @cached_property
    def normal_rows(self) -> Ints:
        rows = self.in_time
        return rows[:: self.stride] if self.stride else rows[sample_rows(len(rows), _MOST_ROWS)]

    @cached_property
    def normal(self) -> Singles:
        """Z-scores, in which a vector is its strangeness."""
        return self.rows_z_scores(self.normal_rows)

    @cached_property
    def batch(self) -> Singles:
        return self.points_z_scores(self.tested)

    def places(self) -> tuple[Singles, Singles]:
        """The normal rows and the points, in a space whose distances say how alike they are."""
        normal, batch = (z.clip(-LARGEST_Z, LARGEST_Z) for z in (self.normal, self.batch))
        if not (models := self.basemap.derived.vectors):
            return normal, batch
        features = self.basemap.geometry.schema.vector_features
        normal, batch = (np.delete(z, features, axis=1) for z in (normal, batch))
        factor = np.float32(VECTOR_WEIGHT * np.sqrt(normal.var(axis=0).sum()) or 1)
        sides = [normal], [batch]
        for model, vectors in zip(models, self.judgement.features.vectors, strict=True):
            stored = rows_numbered(model.index, model.originals[self.normal_rows])
            stored *= factor / np.float32(np.sqrt(stored.shape[1]))
            sides[0].append(stored)
            sides[1].append(factor * model.directions(vectors[self.tested]).astype(np.float32))
        return np.hstack(sides[0]), np.hstack(sides[1])

    def points_z_scores(self, positions: Ints) -> Singles:
        return self._z_scores(self.judgement.features, positions)

    def rows_z_scores(self, rows: Ints) -> Singles:
        basemap = self.basemap
        schema = basemap.geometry.schema
        features = schema.encode(basemap.table.take(rows))
        for feature, model in zip(schema.vector_features, basemap.derived.vectors, strict=True):
            features.values[:, feature] = model.rows[rows]
        return self._z_scores(features, slice(None))

    def _z_scores(self, features: Features, rows: Ints | slice) -> Singles:
        geometry = self.basemap.geometry
        values: Floats = geometry.select_monitored(geometry.normalise(features)[rows])
        z_scores = self.basemap.derived.detector.standardise(values, np.zeros((1, values.shape[1])))
        return z_scores.clip(-_FARTHEST_Z, _FARTHEST_Z, out=z_scores).astype(np.float32)
