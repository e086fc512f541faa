"""The basemap: a map of normal rows that judges new points."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from drcore.errors import InputError, as_input_errors, prefix_errors
from drcore.methods.registry import DEFAULT_METHOD, configure
from drcore.metrics.report import Metrics
from drcore.monitor.archive import File
from drcore.monitor.archive.basemap_file import read_basemap, write_basemap
from drcore.monitor.batches.results import DriftReport
from drcore.monitor.batches.sides import Sides
from drcore.monitor.batches.testing import BatchTest
from drcore.monitor.derived import DerivedPart
from drcore.monitor.detector.calibration import check_rate
from drcore.monitor.fitting import FIDELITY_ROWS, fit_map_and_rows, rows_to_fit
from drcore.monitor.notes import detector_notes
from drcore.monitor.placement import CentredMap, centre_map
from drcore.monitor.prediction import Predictor
from drcore.monitor.recordings import Listener
from drcore.monitor.results import AddplotResult, RecordingVerdict, RowError, Source
from drcore.monitor.running import RunningCondition
from drcore.monitor.streams.evidence import Judgement
from drcore.monitor.streams.stream import Stream
from drcore.monitor.taught_part import derive
from drcore.monitor.taught_rows import TaughtRows
from drcore.monitor.vectors.topics import name_clusters
from drcore.numerics.arrays import Flags, Floats, Ints, check_indices, check_shapes
from drcore.numerics.blas import single_threaded_blas
from drcore.numerics.index import search_cost
from drcore.preprocessing.gathering import with_vector_gathered
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.options import GeometryKind, Preprocess, Role
from drcore.preprocessing.pipeline import PreprocessedData
from drcore.preprocessing.schema import Features
from drcore.support.garbage import collection_paused
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.support.signatures import with_options
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.readers.files import Source as Rows
from drcore.tables.readers.files import read_source
from drcore.tables.readers.options import NO_OPTIONS, ReadKeywords, ReadOptions
from drcore.tables.readers.points import as_fitted
from drcore.tables.table import Table, check_same_rows
from drcore.tables.times import as_seconds, parse_times
from drcore.tables.vectors import Label, Vector, as_groups
from drcore.tables.waveforms import FILE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The share of a batch test's progress that judging its points stands for.
_JUDGING_SHARE = 0.8
# In multiplications, what it costs to make one point's result.
_RESULT_COST = 50_000
# Estimates of the memory that a basemap takes beside its largest arrays.
_BYTES_PER_ROW = 96
_BYTES_PER_COLUMN = 400
_BYTES_PER_TEXT = 70
_FIXED_BYTES = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class Basemap:
    """A 2-D map of normal rows, with an anomaly detector that was fitted on the same rows.

    Make one with `fit` or `load`. It never changes, and any number of threads may use it at once.

    Example:
        >>> import numpy as np
        >>> rows = np.random.default_rng(0).normal(size=(200, 3))
        >>> basemap = Basemap.fit(rows, columns=["flow", "pressure", "heat"])
        >>> (result,) = basemap.addplot([{"flow": 0, "pressure": 9, "heat": 0}])
        >>> result.anomaly, result.contributions[0].column
        (True, 'pressure')
    """

    method: str
    """The method that drew the map, or `"embedding"` if you brought your own."""
    params: dict[str, Any]
    """The method's parameters, with the defaults filled in."""
    seed: int
    """The seed of the method's random numbers."""
    table: Table
    """The normal rows, as they were given."""
    coordinates: Floats
    """Each row's place on the map, as an array of shape (rows, 2)."""
    clusters: Ints
    """Each row's cluster number: by your labels, or else as found, with 0 the largest."""
    labels: tuple[Label | None, ...] | None
    """Your label for each cluster number. Without any: its most telling words, or else None."""
    labels_are_found: bool
    """Whether the labels are such words, from the column of the role `text`."""
    fidelity: Metrics
    """The map's Shepard and stress metrics, by name."""
    row_fidelity: Floats
    """For each row, the correlation of its distances to others in the data and in the map."""
    given_weights: dict[str, float]
    """The `weights` that were passed to `fit`."""
    false_alarm_rate: float
    """The share of normal points that are flagged, unless a call asks for another."""
    geometry: Geometry
    """The fitted preprocessing, which added points go through as the rows did."""
    running: str | None
    """The condition under which the machine runs, if one was given."""
    lessons: TaughtRows
    """How many rows each call of `teach` added, and their times."""
    _derived: DerivedPart | None

    def __post_init__(self) -> None:
        n_rows = len(self.table)
        self.table.check_consistent(self.columns)
        check_shapes(np.float64, (n_rows, 2), self.coordinates)
        check_shapes(np.float64, (n_rows,), self.row_fidelity)
        check_indices(self.clusters, n_rows, n_rows)
        if self.labels is not None and len(self.labels) != self._n_clusters:
            raise ValueError("the labels do not fit the clusters")
        self.lessons.check_fits(n_rows)
        check_rate(self.false_alarm_rate)
        if self.running is not None:
            RunningCondition.parse(self.running, self.columns)
        for public in (
            self.table.values,
            *self.table.lists.values(),
            self.coordinates,
            self.clusters,
        ):
            public.flags.writeable = False
        # This comes last, since it may derive the part from what was checked above.
        self.derived.check_fits(self.geometry, n_rows, self._n_clusters)

    def __repr__(self) -> str:
        size = f"{len(self.table)} rows and {len(self.columns)} columns"
        return f"<Basemap of {size}, by {self.method}>"

    @classmethod
    def fit(
        cls,
        data: Matrix,
        *,
        method: str = DEFAULT_METHOD,
        params: Mapping[str, object] | None = None,
        seed: int = 0,
        preprocess: Preprocess = "auto",
        columns: Sequence[str] | None = None,
        roles: Mapping[str, Role] | None = None,
        weights: Mapping[str, float] | None = None,
        labels: Vector | None = None,
        false_alarm_rate: float = 0.01,
        embedding: Matrix | None = None,
        running: str | None = None,
        progress: Progress = no_progress,
    ) -> Basemap:
        """Draw a map of normal rows, and fit the detector on them.

        Args:
            data: At least 3 rows that are known to be normal, in time order if they have one: an
                array, a data frame, a list of rows or of records, or what `read_table` gave.
            method: The name of the method that draws the map. It changes no verdict.
            params: The method's parameters, by name.
            seed: The seed of the method's random numbers.
            preprocess: How distances are measured. `none` takes the numbers as they are. `table`
                scales and weights columns, encodes categories and fills empty cells. `cosine`
                scales each row to length 1. `auto` chooses `table` if there are categories, empty
                cells, weights or columns in different units, and else `none`.
            columns: Names for the columns of `data`.
            roles: By column name, a role in place of the inferred one. A `number`, an `angle` in
                degrees, a `vector` and a `category` enter distances. A `trend`, which only rises or
                falls, and a `label` are only watched. A `text` is quoted in results. A `time`, an
                `id` and `ignored` are none of these.
            weights: By column name, a weight in the map in place of the inferred one. A number
                with a weight of 0 is not drawn, but it still counts in verdicts.
            labels: Each row's cluster, or the name of the column that gives it, which then has the
                role `label`. Without labels, clusters are found.
            false_alarm_rate: The share of normal points to flag: above 0, and at most 0.5.
            embedding: A map of your own, with 2 columns, to use in place of a method's.
            running: When the machine runs, such as `speed > 100` or `state == on`. Other rows are
                not fitted, and such points are never anomalies.
            progress: Called with the share of the work that is done. It may raise to stop the fit.

        Returns:
            The basemap. Its `notes` say how the data was read, and what to be wary of.

        Raises:
            InputError: The data or an option cannot be used. The message names the cause.
            MethodError: The method ran, and gave no map.
        """
        configured = configure(method, params)
        check_rate(false_alarm_rate)
        chosen = [*(roles or ()), *(weights or ())]
        table, labels, embedding = rows_to_fit(
            data, columns, labels, embedding, preprocess, running, chosen
        )
        prepared = PreprocessedData.fit(table, preprocess, roles, weights, "label", labels=labels)
        schema = prepared.geometry.schema
        labels = prepared.vectors["labels"]
        groups = None if labels is None else as_groups(labels, "labels")
        check_same_rows(table, labels=groups)
        (coordinates, fidelity, by_row), model = fit_map_and_rows(
            prepared, configured, seed, embedding, progress
        )
        clusters = model.clusters if groups is None else groups.numbers
        names = None
        if groups is None and schema.text_column is not None:
            names = name_clusters(table, schema.text_column, clusters)
        basemap = cls(
            method=method if embedding is None else "embedding",
            params=configured.model_dump() if embedding is None else {},
            seed=int(seed),
            table=replace(table, origin=table.origin.without_places()),
            coordinates=coordinates,
            clusters=clusters,
            labels=names if groups is None else groups.labels,
            labels_are_found=names is not None,
            fidelity=fidelity,
            row_fidelity=by_row,
            given_weights={str(name): float(weight) for name, weight in (weights or {}).items()},
            false_alarm_rate=float(false_alarm_rate),
            geometry=prepared.geometry,
            running=running,
            lessons=TaughtRows(),
            _derived=model.with_map(coordinates, clusters),
        )
        progress(1.0)
        return basemap

    def addplot(
        self,
        points: Matrix,
        *,
        columns: Sequence[str] | None = None,
        false_alarm_rate: float | None = None,
        stream: Stream | None = None,
        timestamps: Sequence[datetime | None] | None = None,
        progress: Progress = no_progress,
    ) -> list[AddplotResult | RowError]:
        """Place, judge and explain new points. The basemap does not change.

        Args:
            points: Rows in any form that `fit` takes. Columns are matched by name if they have
                names, and else by position. `missing` and `pivot` hold as for the normal rows.
                A basemap of recordings also takes what `read_waveform` does.
            columns: Names for the columns of `points`.
            false_alarm_rate: A rate for this call, in place of the basemap's.
            stream: The sequence that the points continue. With one, each result has an `alarm` and
                a `drift`.
            timestamps: For a stream, when each point was measured; by default its time column.
            progress: Called with the share of the work that is done. It may raise to stop the call.

        Returns:
            One result for each point, in order. A point that cannot be read gets a `RowError`.

        Raises:
            InputError: The columns do not match the basemap's, or no point can be read.
        """
        judgement = self.judge(
            points, columns, false_alarm_rate, progress, stream is not None, timestamps
        )
        if stream is not None:
            with collection_paused():
                stream.follow(judgement)
        return judgement.results

    def drift(
        self,
        batch: Matrix,
        *,
        columns: Sequence[str] | None = None,
        false_alarm_rate: float | None = None,
        progress: Progress = no_progress,
    ) -> DriftReport:
        """Test whether a batch of points, taken as a whole, differs from the normal rows.

        It sees what no single point shows, such as another mix of clusters.

        Args:
            batch: At least 2 points, in any form that `addplot` takes.
            columns: Names for the columns of `batch`.
            false_alarm_rate: The share of normal batches to call drifted; by default the basemap's.
            progress: Called with the share of the work that is done. It may raise to stop the call.

        Returns:
            One p-value and an effect size, with the clusters, columns and groups behind them.

        Raises:
            InputError: The columns do not match the basemap's, or too few points can be read.
        """
        rate = self.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        judgement = self.judge(batch, columns, rate, subprogress(progress, 0, _JUDGING_SHARE))
        with single_threaded_blas():  # It rounds differently on each number of threads.
            report = BatchTest(Sides(self._predictor, judgement), self.clusters, rate).report()
        progress(1.0)
        return report

    def judge_recordings(
        self,
        recordings: Rows,
        *,
        sample_rate: float | None = None,
        false_alarm_rate: float | None = None,
    ) -> list[RecordingVerdict]:
        """Give each recording one verdict. `addplot` gives one for each of its windows.

        Args:
            recordings: What `read_waveform` takes or gives. They are read as the normal ones were.
            sample_rate: Of samples that are in no sound file; by default as stated for the fit.
            false_alarm_rate: A rate for their windows, in place of the basemap's.

        Returns:
            One verdict for each recording, in order.

        Raises:
            InputError: The basemap is not one of recordings, or a recording cannot be read.
        """
        if not self._listener:
            raise InputError("this basemap was not fitted on recordings")
        points = self.read_table(recordings, sample_rate=sample_rate)
        return list(self.judge(points, None, false_alarm_rate, no_progress).recordings)

    def judge(
        self,
        points: Matrix,
        columns: Sequence[str] | None,
        rate: float | None,
        progress: Progress,
        for_stream: bool = False,
        timestamps: Sequence[datetime | None] | None = None,
        running: str | Flags | None = None,
    ) -> Judgement:
        """Do the part of `addplot` that needs no stream, for callers that keep theirs elsewhere.

        Args:
            points: As in `addplot`.
            columns: As in `addplot`.
            rate: The false-alarm rate, or None for the basemap's.
            progress: As in `addplot`.
            for_stream: Whether to keep what `Stream.follow` needs.
            timestamps: As in `addplot`.
            running: A condition in place of the basemap's, "" for none, or a flag for each point.

        Returns:
            The results, without `alarm` and `drift`.
        """
        rate = self.false_alarm_rate if rate is None else rate
        check_rate(rate)
        if self._listener and not isinstance(points, Table):
            points = read_source(points, "points", NO_OPTIONS, self.table.origin)
        elif self.geometry.schema.lengths and isinstance(points, np.ndarray):
            # A model that is given one text returns one vector.
            points = np.atleast_2d(points) if points.dtype.kind == "f" else points
        table = as_fitted(as_table(points, "points", columns), self.table.origin)
        if self._listener:
            self._listener.check_channels(table)
        if self.geometry.schema.lengths:
            table = with_vector_gathered(table, self.geometry.schema, self.table.origin.gathered)
        times = None
        if timestamps is not None:
            _check_timestamps(timestamps, len(table))
            times = as_seconds(timestamps)
        with prefix_errors("points"):
            features = self.geometry.schema.encode_new(
                table, None if times is None else times[:, 0]
            )
            if for_stream and times is None:
                timestamps = self.times_of(features)
                times = as_seconds(timestamps or len(table) * [None])
            stopped = self._stopped(features, self.running if running is None else running)
            times = times if for_stream else None
            judgement = self._predictor.judge(features, rate, progress, times, stopped)
            if len(features.faults) == len(table) > 0:
                raise InputError(features.faults[0])
        if self._listener:
            self._listener.annotate(judgement.results, features)
            verdicts = self._listener.verdicts(judgement.results, features, rate)
            judgement = replace(judgement, recordings=verdicts)
        return replace(judgement, timestamps=timestamps) if timestamps else judgement

    @with_options(ReadOptions)
    def read_table(
        self, source: Rows, field: str | None = None, **options: Unpack[ReadKeywords]
    ) -> Table:
        """Read points as `drcore.read_table` does. The options of the normal rows settle any doubt.

        Args:
            source: A path, a file's bytes, an open file, a list of those, or rows.
            field: What errors call the file.

        Returns:
            The points, for `addplot`.
        """
        with as_input_errors():
            checked = ReadOptions.model_validate(options)
        return as_fitted(read_source(source, field, checked, self.table.origin), self.table.origin)

    def times_of(self, features: Features) -> list[datetime | None] | None:
        """Read points' times. A date such as 01/02/2026 is read as the normal rows' were.

        Args:
            features: Those of a judgement.

        Returns:
            Each point's time, or None for one that is unclear; None if there is no such column.
        """
        schema = self.geometry.schema
        if (cells := schema.times_in(features)) is None:
            return None
        said = features.table.origin.options.day_first
        return parse_times(cells, schema.day_first if said is None else said)

    def teach(self, rows: Matrix, *, progress: Progress = no_progress) -> Basemap:
        """Make a basemap for which these rows are normal too. This one does not change.

        Args:
            rows: At least 3 points in time order, in any form that `addplot` takes: one stretch of
                behaviour, such as an incident's. They follow the old rows in the new `table`.
            progress: Called with the share of the work that is done. It may raise to stop the work.

        Returns:
            The new basemap.
        """
        from drcore.monitor.teaching import teach

        return teach(self, rows, progress)

    def retrain(self, rows: Matrix, *, progress: Progress = no_progress) -> Basemap:
        """Make a basemap with this one's options and orientation, from these rows alone.

        Args:
            rows: Points in time order, in any form that `addplot` takes.
            progress: Called with the share of the work that is done. It may raise to stop the work.

        Returns:
            The new basemap.
        """
        from drcore.monitor.teaching import retrain

        return retrain(self, rows, progress)

    def plot(
        self, results: Sequence[AddplotResult | RowError] = (), ax: Axes | None = None
    ) -> Axes:
        """Draw the map in the colours of its clusters, with any added points.

        Args:
            results: What `addplot` gave. Normal points become crosses, and anomalies become stars
                in the colours of their sources.
            ax: The Matplotlib axes to draw on. By default a new pyplot figure is made.

        Returns:
            The axes. `.figure.savefig(path)` saves the picture.
        """
        from drcore.reports.basemap import plot_basemap

        return plot_basemap(ax, self.coordinates, self.clusters, self.labels, self.method, results)

    def save(self, target: File) -> None:
        """Write the basemap as one file, which holds the normal rows too.

        Args:
            target: A path, or a binary file. A failed save leaves an older file at the path intact.
        """
        write_basemap(self, target)

    @classmethod
    def load(cls, source: File) -> Basemap:
        """Read a file that `save` wrote or the service exported. No code in it is ever run.

        If the file's detector is another release's, it is fitted again from the file's rows. Save
        the basemap again to spare later loads that time.

        Args:
            source: A path, or a binary file that can seek.

        Returns:
            The basemap, with the rows, map and clusters that it was saved with.

        Raises:
            FormatError: The file is damaged, is no basemap, or has a newer format version.
        """
        return read_basemap(cls, source)

    def rate_notes(self, false_alarm_rate: float | None = None) -> list[str]:
        """Say whether there are too few rows to hold a false-alarm rate.

        Args:
            false_alarm_rate: The rate, or None for the basemap's.

        Returns:
            A note with the rate to expect instead, or an empty list.
        """
        rate = false_alarm_rate or self.false_alarm_rate
        count = len(self.derived.detector.calibration.held_out)
        if rate * (count + 1) >= 1:
            return []
        expected = f"expect about {1 / (count + 1):.2g}"
        return [f"{count} held-out rows are too few for a false-alarm rate of {rate:g}; {expected}"]

    @property
    def notes(self) -> list[str]:
        """How the data was read, and what to be wary of."""
        notes = [*self.table.origin.notes, *self.geometry.notes, *self.rate_notes()]
        notes += detector_notes(self.derived, self.wandering)
        if self.lessons:
            notes.append(f"the last {len(self.lessons):,} rows were taught, and count as normal")
        if len(self.table) - len(self.lessons) > FIDELITY_ROWS:
            notes.append(f"fidelity was measured on a sample of {FIDELITY_ROWS:,} rows")
        return notes

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns' names: "0", "1" and so on if the data had none."""
        return self.geometry.schema.columns

    @property
    def roles(self) -> dict[str, Role]:
        """Each column's role, whether given or inferred."""
        return self.geometry.roles

    @property
    def units(self) -> dict[str, str]:
        """By column name, the unit that its cells or the row below the header gave."""
        return self.geometry.schema.units

    @property
    def weights(self) -> dict[str, float] | None:
        """Each number's and category's weight in the map; None unless `preprocess` is `table`."""
        return self.geometry.weights

    @property
    def preprocess(self) -> GeometryKind:
        """The preprocessing that was applied: `none`, `table` or `cosine`."""
        return self.geometry.kind

    @property
    def left_out(self) -> Ints:
        """The numbers of the rows that were taken for anomalies, and so do not count as normal."""
        return self.derived.left_out

    @property
    def taught(self) -> Ints:
        """The numbers of the rows that `teach` added. They follow the fitted ones."""
        return np.arange(len(self.table) - len(self.lessons), len(self.table))

    @property
    def wandering(self) -> list[str]:
        """The columns that wandered in the normal rows, and so are allowed to wander farther."""
        columns = self.geometry.monitored_columns[self.derived.detector.wandering]
        return [self.columns[column] for column in np.unique(columns)]

    @property
    def nbytes(self) -> int:
        """About how much memory the basemap takes, in bytes."""
        texts = (text for column in self.table.words.values() for text in column)
        return (
            self.table.values.nbytes
            + sum(numbers.nbytes for numbers in self.table.lists.values())
            + sum(model.axes.nbytes for model in self.derived.vectors)
            + sum(index.panels.nbytes for index in self.derived.indexes)
            + self.derived.detector.gaussian.axes.nbytes
            + 3 * self.derived.detector.stage_offsets[1:].nbytes
            + self.derived.streams.rhythms.profiles.nbytes
            + sum(_BYTES_PER_TEXT + len(text) for text in texts)
            + _BYTES_PER_ROW * len(self.table)
            + _BYTES_PER_COLUMN * len(self.columns)
            + _FIXED_BYTES
        )

    @cached_property
    def cost_per_point(self) -> int:
        """About how many multiplications judging one point takes."""
        placing = search_cost(index) if (index := self.derived.map_index) else 0
        measuring = sum(model.cost_per_point for model in self.derived.vectors)
        return self.derived.detector.cost_per_point + measuring + placing + _RESULT_COST

    @cached_property
    def derived(self) -> DerivedPart:
        """The detector and the indexes. Their form may change with any release."""
        return self._derived or derive(
            self.table, self.geometry, self.coordinates, self.clusters, self.lessons
        )

    @cached_property
    def centred_map(self) -> CentredMap:
        """The map's centroid, its median radius, and the edge beyond which anomalies are drawn."""
        return centre_map(
            self.coordinates,
            self.clusters,
            self.derived.expansions,
            self.left_out,
            len(self.lessons),
        )

    def _stopped(self, features: Features, running: str | Flags | None) -> Flags | None:
        if isinstance(running, np.ndarray):
            return ~running
        condition = RunningCondition.parse(running, self.columns) if running else None
        return condition.stopped_among(features, self.columns) if condition else None

    @cached_property
    def _n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    @cached_property
    def _listener(self) -> Listener | None:
        is_sound = self.table.origin.options.window and FILE in self.columns
        return Listener(self.geometry.schema, self.table, self.clusters) if is_sound else None

    @cached_property
    def _predictor(self) -> Predictor:
        labels = self.labels or self._n_clusters * (None,)
        return Predictor(
            derived=self.derived,
            centred_map=self.centred_map,
            sources=[Source(number, label) for number, label in enumerate(labels)],
            geometry=self.geometry,
            table=self.table,
            n_fitted=len(self.table) - len(self.lessons),
        )


def _check_timestamps(timestamps: Sequence[object], n_points: int) -> None:
    if len(timestamps) != n_points:
        raise InputError(f"timestamps has {len(timestamps)} values, for {n_points} points")
    for time in timestamps:
        if not isinstance(time, datetime | None):
            raise InputError(f"timestamps: expected a datetime or None; got {time!r:.40}")
