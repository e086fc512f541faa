"""The conditions under which `drmap score` fails a map, so that a pipeline can stop."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import click

if TYPE_CHECKING:
    from drcore.metrics.report import ScoreReport


class Gate(NamedTuple):
    strict: bool
    fail_on: Sequence[str]
    least: Mapping[str, float]
    most: Mapping[str, float]

    def failures(self, report: ScoreReport) -> list[str]:
        """A condition that cannot be checked is an error, and never a pass."""
        from drcore.metrics.verdict import TITLES

        if (self.strict or self.fail_on) and not report.verdict:
            raise click.UsageError("--strict and --fail-on need findings among --groups")
        _check_known("findings", self.fail_on, TITLES)
        _check_known("metrics of these --groups and --k", [*self.least, *self.most], report.metrics)
        failures = [
            finding.code
            for finding in report.findings
            if finding.code in self.fail_on or (self.strict and finding.severity == "fault")
        ]
        for limits, sign, side in (self.least, 1, "below"), (self.most, -1, "above"):
            for name, limit in limits.items():
                if (value := report.metrics[name]) is None:
                    failures.append(f"{name} is undefined")
                elif sign * value < sign * limit:
                    failures.append(f"{name} is {value:.4g}, {side} {limit:g}")
        return failures


def _check_known(kind: str, names: Sequence[str], known: Mapping[str, object]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise click.UsageError(f"{unknown[0]!r} is not among the {kind}: {', '.join(known)}")
