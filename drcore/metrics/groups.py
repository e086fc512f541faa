"""The groups of metrics, and the inputs that each needs.

To add a metric, yield it from its group's function. To add a group, write such a function, and name
it here and in `options.Group`. To add an input, give it a field in `options.Inputs`,
`options.ScoreKeywords` and `annotations.Annotations`, and a flag on the command line.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from drcore.metrics.annotations import Annotations
from drcore.metrics.bridges import bridge_metrics
from drcore.metrics.classic import classic_label_metrics, classic_metrics
from drcore.metrics.evaluation import Evaluation
from drcore.metrics.labels import label_metrics
from drcore.metrics.neighbours import neighbour_metrics
from drcore.metrics.options import Group
from drcore.metrics.rare_rows import outlier_metrics, population_metrics
from drcore.metrics.series import series_metrics
from drcore.metrics.steadiness import steadiness_metrics
from drcore.metrics.values import MetricValue, NamedValues


class MetricGroup(NamedTuple):
    name: Group
    measure: Callable[..., NamedValues]
    """Takes the `Evaluation`, and then the inputs."""
    inputs: tuple[str, ...] = ()
    """The fields of `Annotations` that it needs. It is skipped unless all are given."""


def _per_point_metrics(evaluation: Evaluation) -> NamedValues:
    for percent in evaluation.options.bands:
        yield f"per_point_shepard_p{percent:g}", evaluation.per_point_correlation(percent)


# In the order of the report. `shepard` and `stress` come before these. An `Evaluation` measures
# those two when it is made, while it still holds the embedding's distances and their order.
METRIC_GROUPS = (
    MetricGroup("neighbours", neighbour_metrics),
    MetricGroup("labels", label_metrics, ("labels",)),
    MetricGroup("outliers", outlier_metrics, ("outlier_kind",)),
    MetricGroup("populations", population_metrics, ("population",)),
    MetricGroup("series", series_metrics, ("series",)),
    MetricGroup("bridges", bridge_metrics, ("labels", "position")),
    MetricGroup("per_point", _per_point_metrics),
    MetricGroup("classic", classic_metrics),
    MetricGroup("classic", classic_label_metrics, ("labels",)),
    MetricGroup("steadiness", steadiness_metrics),
)


def measure_groups(
    evaluation: Evaluation, annotations: Annotations
) -> Iterator[tuple[Group | None, str, MetricValue]]:
    """Each metric's group, name and value. The near band's own figures belong to no group."""
    for name in sorted(evaluation.band_metrics, key=_report_order):
        yield _band_group(name), name, evaluation.band_metrics[name]
    for group, measure, fields in METRIC_GROUPS:
        inputs = [getattr(annotations, field) for field in fields]
        if group in evaluation.options.measured and all(given is not None for given in inputs):
            for name, value in measure(evaluation, *inputs):
                yield group, name, value


def _band_group(name: str) -> Group | None:
    if "shepard" in name:
        return "shepard"
    return "stress" if "stress" in name else None


def _report_order(name: str) -> tuple[bool, bool, bool]:
    """Sorts ρ first, then the near band, then stress, and the truth's figures after the data's."""
    return name.startswith("truth_"), "stress" in name, "near_band" in name
