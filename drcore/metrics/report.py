"""What scoring returns."""

from dataclasses import dataclass

from drcore.documents import documented

Metrics = dict[str, bool | int | float | None]


@documented
@dataclass(frozen=True)
class ScoreReport:
    """How faithfully an embedding keeps the distances of its data."""

    n_rows: int
    """The number of rows scored."""
    exact: bool
    """Whether every pair of rows was measured."""
    metrics: Metrics
    """Each metric by name; null where it is undefined for this input."""
    notes: list[str]
    """Why a metric is null."""
