"""A batch's result in words."""

from collections.abc import Iterator, Sequence

from drcore.monitor.batches.results import ClusterChange, ColumnChange, NovelGroup

# A sentence names so many of each kind.
_NAMED = 3
# This many times the expected anomalies, and at least so many, are a cause worth naming.
_MANY_ANOMALIES = 3


def summary(
    drifted: bool,
    p_value: float,
    n_rows: int,
    n_anomalies: int,
    rate: float,
    clusters: Sequence[ClusterChange],
    columns: Sequence[ColumnChange],
    groups: Sequence[NovelGroup],
) -> str:
    verdict = "has drifted" if drifted else "has not drifted"
    causes = [
        f"{len(group.rows):,} strange points resemble each other"
        + f" ({group.name})" * bool(group.name)
        for group in groups[:_NAMED]
    ]
    is_alone = n_anomalies and not (clusters or columns or groups)
    if drifted and (is_alone or n_anomalies >= _MANY_ANOMALIES * max(rate * n_rows, 1)):
        causes.append(f"{n_anomalies:,} are anomalies, where {rate * n_rows:,.0f} would be usual")
    causes += [*_of_clusters(clusters), *_of_columns(columns)]
    sentence = f"The batch of {n_rows:,} points {verdict} (p = {p_value:.2g})"
    return (
        f"{sentence}{':' if drifted else ', though'} {'; '.join(causes)}."
        if causes
        else f"{sentence}."
    )


def _of_clusters(clusters: Sequence[ClusterChange]) -> Iterator[str]:
    for change in clusters[:_NAMED]:
        name = change.cluster if change.label is None else repr(change.label)
        way = "grew" if change.share > change.normal_share else "shrank"
        yield f"cluster {name} {way} from {change.normal_share:.0%} to {change.share:.0%}"


def _of_columns(columns: Sequence[ColumnChange]) -> Iterator[str]:
    for change in columns[:_NAMED]:
        if change.spread is None:
            yield f"{change.column!r} is no longer constant"
        elif abs(change.spread - 1) > abs(change.shift):
            yield f"{change.column!r} varies {change.spread:.2g} times as much"
        else:
            way = "rose" if change.shift > 0 else "fell"
            yield f"{change.column!r} {way} by {abs(change.shift):.2g} standard deviations"
