"""New basemaps from an old one and further rows."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from drcore.monitor.further_rows import FurtherRows
from drcore.monitor.inspection import fit_options
from drcore.monitor.results import AddplotResult
from drcore.monitor.taught_rows import TaughtRows
from drcore.monitor.vectors.topics import name_clusters
from drcore.numerics.arrays import Floats
from drcore.preprocessing.categories import levels_in
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.trends import Course
from drcore.preprocessing.weighting import Weighting
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.tables.limits import check_cells
from drcore.tables.matrices import Matrix
from drcore.tables.table import Table, quoted_list
from drcore.tables.timeline import day_order
from drcore.tables.vectors import Label, as_groups

if TYPE_CHECKING:
    from drcore.monitor.basemap import Basemap

# The share of the progress that judging the rows stands for.
_JUDGING_SHARE = 0.1


def teach(basemap: Basemap, rows: Matrix, progress: Progress) -> Basemap:
    """Each row is drawn where the old basemap drew it. Its anomalies become a new cluster."""
    further = FurtherRows.read(basemap, rows, subprogress(progress, 0, _JUDGING_SHARE))
    geometry = _with_levels(_with_cells(basemap.geometry, further), further.table)
    check_cells(len(basemap.table) + len(further.table), len(geometry.schema.feature_columns))
    is_new = np.array([result.anomaly for result in further.results])
    sources = [result.source.cluster for result in further.results]
    labels = basemap.labels
    table = further.after(basemap)
    clusters = np.r_[basemap.clusters, np.where(is_new, basemap.clusters.max() + 1, sources)]
    if basemap.labels_are_found and labels is not None:
        labels += name_clusters(table, geometry.schema.text_column or 0, clusters)[len(labels) :]
    elif labels is not None and is_new.any():
        own = np.array(_labels_of(basemap, further), object)[is_new]
        labels = (*labels, Counter(own).most_common(1)[0][0])
    old = basemap.lessons
    taught = replace(
        basemap,
        table=table,
        coordinates=np.vstack([basemap.coordinates, [(r.x, r.y) for r in further.results]]),
        clusters=clusters,
        labels=labels,
        row_fidelity=np.r_[basemap.row_fidelity, np.zeros(len(is_new))],
        geometry=geometry,
        lessons=TaughtRows((*old.sizes, len(is_new)), np.vstack([old.times, further.times])),
        _derived=None,
    )
    progress(1.0)
    return taught


def retrain(basemap: Basemap, rows: Matrix, progress: Progress) -> Basemap:
    """A map of the user's own cannot be drawn again, so each row goes where that one places it."""
    judging = subprogress(progress, 0, _JUDGING_SHARE)
    further = FurtherRows.read(basemap, rows, judging, gaps=basemap.preprocess != "cosine")
    places = _places_on_the_map(basemap, further)
    options = fit_options(basemap, places) | _options_for(basemap, further.table)
    if basemap.labels is not None and not basemap.labels_are_found:
        options["labels"] = _labels_of(basemap, further)
    fitted = basemap.fit(**options, progress=subprogress(progress, _JUDGING_SHARE, 1))
    return replace(fitted, coordinates=_superimposed(fitted.coordinates, places))


def _with_cells(geometry: Geometry, further: FurtherRows) -> Geometry:
    """The geometry, with the rows' empty cells counted, and their trends on course."""
    schema = geometry.schema
    table = further.table
    counts = geometry.empty_counts.copy()
    courses = dict(schema.courses)
    for column in {*schema.measured, *courses}.difference(further.absent):
        if schema.roles[column] == "category":
            counts[column] += levels_in(table, column).count("")
        else:
            counts[column] += np.isnan(table.values[:, column]).sum()
        if column in courses:
            courses[column] = _reaching(courses[column], table.numbers(column), further.times[:, 0])
    return replace(geometry, schema=replace(schema, courses=courses), empty_counts=counts)


def _reaching(course: Course, values: Floats, instants: Floats) -> Course:
    """The course, drawn out along its own line until it holds the values that were off it."""
    low, high = course.limits(instants)
    if not ((values < low) | (values > high)).any():
        return course
    reached = [course.first, course.last, float(np.nanmin(values)), float(np.nanmax(values))]
    first, *_, last = sorted(reached, reverse=course.last < course.first)
    if not course.times or course.first == course.last:
        return replace(course, first=first, last=last)
    start, end = course.times
    pace = (end - start) / (course.last - course.first)
    times = start + pace * (first - course.first), end + pace * (last - course.last)
    return replace(course, first=first, last=last, times=times)


def _with_levels(geometry: Geometry, table: Table) -> Geometry:
    """The geometry, with the table's new levels among the rare ones, which share a feature."""
    for number, category in enumerate(geometry.schema.categories):
        levels = levels_in(table, category.column)
        new = {levels[row] for row in np.flatnonzero(category.encode(levels)[1])}
        if not new or category.new_level_rate == 1:  # A new batch is normal as it is.
            continue
        categories = list(geometry.schema.categories)
        categories[number] = replace(category, rare_levels=(*category.rare_levels, *sorted(new)))
        # A new feature follows the category's last, and is weighted as that one is.
        columns = geometry.schema.feature_columns
        copies = np.ones(len(columns), np.int64)
        copies[np.flatnonzero(columns == category.column)[-1]] += not category.rare_levels
        like = np.repeat(np.arange(len(columns)), copies)
        old = geometry.weighting
        assert old is not None
        centre = np.where(np.diff(like, prepend=-1), old.centre[like], 0)
        geometry = replace(
            geometry,
            schema=replace(geometry.schema, categories=tuple(categories)),
            weighting=Weighting(
                centre, old.scale[like], old.fences.take(like, 1), old.weights[like]
            ),
            monitored=geometry.monitored[like],
        )
    return geometry


def _labels_of(basemap: Basemap, further: FurtherRows) -> list[Label | None]:
    """Each row's cell in the column that gave the basemap's labels, or else its source's label."""
    labels = [result.source.label for result in further.results]
    fitted = np.arange(len(basemap.table) - len(basemap.lessons))
    old = [(basemap.labels or ())[cluster] for cluster in basemap.clusters[fitted]]
    for column in basemap.geometry.schema.columns_with("label"):
        groups = as_groups(basemap.table.take(fitted).cells(column), "labels")
        if [groups.labels[number] for number in groups.numbers] == old:
            own = as_groups(further.table.cells(column), "labels")
            cells = (own.labels[number] for number in own.numbers)
            return [b if a is None else a for a, b in zip(cells, labels, strict=True)]
    return labels


def _places_on_the_map(basemap: Basemap, further: FurtherRows) -> Floats:
    """Where the rows are drawn if none is an anomaly, whose place would say only how odd it is."""
    never = np.zeros(len(further.table), np.bool_)
    results = basemap.judge(further.table, None, None, no_progress, running=never).results
    return np.array([(one.x, one.y) for one in results if isinstance(one, AddplotResult)])


def _options_for(basemap: Basemap, table: Table) -> dict[str, Any]:
    """The data of a new fit, and the options that it cannot do without."""
    schema = basemap.geometry.schema
    origin = table.origin
    if day_order(table, schema.columns_with("time")) is None and schema.day_first is not None:
        said = origin.options.model_copy(update={"day_first": schema.day_first})
        origin = replace(origin, options=said)
    origin = replace(origin, units=origin.units | schema.units)
    is_empty = np.isnan(table.values)
    unknown = [k for k in schema.columns_with("trend", "label") if is_empty[:, k].all()]
    names = [schema.columns[column] for column in unknown]
    if names:
        origin = origin.with_note(f"the rows have no {quoted_list(names)}, which is now ignored")
    watched = [k for k in schema.columns_with("number", "angle", "trend") if k not in unknown]
    has_gaps = basemap.preprocess == "none" and is_empty[:, watched].any()
    return {
        "data": replace(table, origin=origin),
        "roles": basemap.roles | dict.fromkeys(names, "ignored"),
        "preprocess": "table" if has_gaps else basemap.preprocess,
    }


def _superimposed(coordinates: Floats, target: Floats) -> Floats:
    """Turned, mirrored and moved to agree with the target, and as large as that."""
    from scipy.linalg import orthogonal_procrustes

    own, other = coordinates - coordinates.mean(axis=0), target - target.mean(axis=0)
    rotation, _ = orthogonal_procrustes(own, other)
    sizes = np.linalg.norm(own), np.linalg.norm(other)
    # Least squares would shrink the map as far as it disagrees with the target.
    scale = sizes[1] / sizes[0] if min(sizes) > 1e-6 * max(sizes) else 1.0
    return np.asarray(own @ rotation * scale + target.mean(axis=0))
