"""The part of a basemap that can be derived again from its rows, preprocessing and map."""

from dataclasses import dataclass, replace

import numpy as np

from drcore.monitor.covariance import Covariance
from drcore.monitor.detector import Detector
from drcore.monitor.index import build_index, check_index, find_other_rows
from drcore.monitor.placement import centre_map, fit_expansions
from drcore.monitor.row_space import RowSpace
from drcore.monitor.search import EUCLIDEAN, InvertedFileIndex
from drcore.monitor.training import FEWEST_ROWS, Training, train_detector
from drcore.numerics.arrays import Floats, Ints, check_shapes
from drcore.numerics.blas import single_threaded_blas
from drcore.numerics.clusters import find_clusters
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.imputation import fill_gaps
from drcore.tables.limits import check_cells
from drcore.tables.table import Table


@dataclass(frozen=True)
class DerivedPart:
    """What judges and places points. A change to it raises `DERIVED_VERSION` in `archive`."""

    detector: Detector
    map_index: InvertedFileIndex | None
    """The detector counts every column alike. Where the map does not, the detector's neighbours
    may lie anywhere on it, so this index of the weighted rows decides place and source."""
    left_out: Ints
    """The numbers of the rows that were taken for anomalies."""
    expansions: Floats
    """As in `CentredMap`."""

    @property
    def indexes(self) -> list[InvertedFileIndex]:
        return [index for index in (self.detector.index, self.map_index) if index]

    def check_fits(self, geometry: Geometry, n_rows: int, n_clusters: int) -> None:
        """Raise a ValueError unless the kernels can safely use this with such a basemap."""
        n_monitored = int(geometry.monitored.sum())
        check_shapes(np.float64, (n_monitored,), self.detector.standardiser.mean)
        check_index(self.detector.index, n_rows, n_monitored)
        if self.map_index:
            weighting = geometry.weighting
            check_index(self.map_index, n_rows, int(weighting.drawn.sum()) if weighting else -1)
        check_shapes(np.int64, (len(self.left_out),), self.left_out)
        check_shapes(np.float64, (n_clusters,), self.expansions)


@dataclass(frozen=True)
class RowModel:
    """What is learnt from the rows alone, and so can be fitted while the map is being drawn."""

    detector: Detector
    map_index: InvertedFileIndex | None
    clusters: Ints
    left_out: Ints
    sample: Ints
    """The numbers of the rows on which placement is tried out."""
    nearest: Ints
    """The numbers of their nearest rows, by the distances that the map keeps."""
    distances: Floats

    @classmethod
    def fit(cls, geometry: Geometry, imputed: Floats, transformed: Floats) -> "RowModel":
        """Fit on the rows' features, before and after `geometry.transform`.

        A row that only repeats the one before, as when a historian holds its values, counts once.
        Otherwise each row would be judged by its own copy, and every new point would be an anomaly.
        """
        changed = np.r_[True, (imputed[1:] != imputed[:-1]).any(axis=1)]
        if changed.sum() < FEWEST_ROWS:
            changed[:] = True
        run_starts = np.flatnonzero(changed)
        run_of_row = np.cumsum(changed) - 1
        if not changed.all():
            imputed = imputed[run_starts]
            transformed = transformed[run_starts]
        training = train_detector(geometry.select_monitored(imputed))
        map_index = None
        if _map_weighs_columns(geometry, training.detector):
            training, map_index = _with_map_index(training, transformed)

        def renumbered(index: InvertedFileIndex) -> InvertedFileIndex:
            return index._replace(row_numbers=run_starts[index.row_numbers])

        index = training.detector.index
        slots = training.neighbours.slots[:, EUCLIDEAN]
        return cls(
            detector=replace(training.detector, index=renumbered(index)),
            map_index=map_index and renumbered(map_index),
            clusters=training.modes[run_of_row],
            left_out=np.flatnonzero(~np.isin(run_of_row, index.row_numbers)),
            sample=run_starts[training.calibration_rows],
            nearest=run_starts[(map_index or index).row_numbers[slots]],
            distances=training.neighbours.distances[:, EUCLIDEAN].copy(),
        )

    def with_map(self, coordinates: Floats, clusters: Ints) -> DerivedPart:
        """Finish the fit, now that the map and the clusters to show on it are known."""
        unexpanded = centre_map(coordinates, clusters, np.ones(clusters.max() + 1), self.left_out)
        expansions = fit_expansions(
            unexpanded, coordinates[self.sample], self.nearest, self.distances
        )
        return DerivedPart(self.detector, self.map_index, self.left_out, expansions)


def derive(table: Table, geometry: Geometry, coordinates: Floats, clusters: Ints) -> DerivedPart:
    """Derive the part again, for a basemap whose file does not hold a current one."""
    check_cells(len(table), len(geometry.schema.feature_columns))
    features = geometry.schema.encode(table)
    values = geometry.normalise(features)
    if features.faults or len(table) < FEWEST_ROWS:
        raise ValueError("no basemap can have been fitted on its rows")
    with single_threaded_blas():
        if features.has_gaps and geometry.weighting:
            values = fill_gaps(values, geometry.weighting)
        transformed = geometry.transform(values)
        for finite in values, transformed:
            check_shapes(np.float64, finite.shape, finite)
        return RowModel.fit(geometry, values, transformed).with_map(coordinates, clusters)


def _map_weighs_columns(geometry: Geometry, detector: Detector) -> bool:
    """Whether the map's distances differ from the detector's by more than the columns' units."""
    if geometry.weighting is None:
        return False
    weights = geometry.weighting.weights[geometry.monitored][detector.standardiser.deviation > 0]
    return not geometry.monitored.all() or len(np.unique(weights)) > 1


def _with_map_index(training: Training, transformed: Floats) -> tuple[Training, InvertedFileIndex]:
    """The training with clusters and neighbours by the map's distances, and the index for those."""
    space = RowSpace.of(transformed)
    normal = np.sort(training.detector.index.row_numbers)
    covariance = Covariance.fit(space.rows, normal, np.zeros(len(transformed), np.int64))
    # Only Euclidean neighbours are read from this index, so the ridge need not be fitted.
    index = build_index(space.rows, normal, covariance, ridge=1.0)
    neighbours = find_other_rows(index, space.rows, training.calibration_rows)
    training = replace(training, modes=find_clusters(space.rows), neighbours=neighbours)
    return training, space.in_original_columns(index, normal)
