"""What all findings are put together with."""

from collections.abc import Sequence

import numpy as np

from drcore.metrics.report import Finding, Severity
from drcore.metrics.survey import Cluster
from drcore.numerics.arrays import Ints, sample_rows

_MOST_ROWS = 10_000
_ROWS_NAMED = 10


def finding(
    code: str,
    message: str,
    severity: Severity = "fault",
    rows: Ints | None = None,
    clusters: Sequence[Cluster] = (),
    pairs: Sequence[list[str]] = (),
) -> Finding:
    """Without `rows`, it concerns all those of its clusters."""
    if rows is None:
        rows = np.concatenate([np.empty(0, np.int64), *(cluster.rows for cluster in clusters)])
    named = np.sort(rows[sample_rows(len(rows), _MOST_ROWS)]).tolist()
    names = [cluster.name for cluster in clusters]
    return Finding(code, message, named, clusters=names, pairs=list(pairs), severity=severity)


def finding_text(finding: Finding) -> str:
    """Its message, and a few of its rows unless those are whole clusters."""
    text = f"{finding.severity.capitalize()}: {finding.message}"
    if not finding.rows or (finding.clusters and finding.code != "cluster_split"):
        return text
    names = list(map(str, (finding.ids or finding.rows)[:_ROWS_NAMED]))
    more = f" and {len(finding.rows) - len(names):,} more" * (len(finding.rows) > len(names))
    return f"{text} {'Ids' if finding.ids else 'Rows, from 0'}: {', '.join(names)}{more}."


def listed(phrases: Sequence[str]) -> str:
    """As in `a, b and c`."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
