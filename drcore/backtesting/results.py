"""What a backtest gives."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from drcore.monitor.basemap import Basemap
from drcore.monitor.streams.incidents import Incident
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.support.saving import save_text


class Trends(NamedTuple):
    """Each numeric column over consecutive stretches of the replayed rows. Arrays are by both."""

    columns: list[str]
    rows: Ints
    """Each stretch's first row in the history."""
    times: Floats
    """Its time on the rows' clock, in seconds since 1970; NaN if it has none."""
    lowest: Floats
    highest: Floats
    actual: Floats
    """The mean; NaN if no row of the stretch has a value."""
    expected: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """What a stream would have reported. Rows are counted in the whole history, from 0."""

    basemap: Basemap
    """Fitted on the training rows, and ready to go live."""
    incidents: list[Incident]
    """Oldest first. Their `start` and `end` are rows of the history."""
    per_day: float | None
    """Incidents for each day that the replay covers; None if the rows have no times."""
    columns: dict[str, int]
    """For each column, the number of incidents that blame it first; the most frequent first."""
    rows: Ints
    """The rows that were replayed."""
    scores: Floats
    """For each of those, the alarm's score; NaN for a row that cannot be read."""
    alarms: Flags
    """For each of those, whether the alarm was on."""
    trends: Trends
    """Each sensor's actual and expected values, as the page draws them."""
    notes: list[str]
    """The basemap's notes, and the replay's."""

    def __repr__(self) -> str:
        return f"<Backtest: {self.summary}>"

    @property
    def summary(self) -> str:
        """The result in one sentence."""
        count = len(self.incidents)
        rate = "" if self.per_day is None else f", or {self.per_day:.3g} a day"
        return (
            f"{count:,} incident{'s' * (count != 1)} in {len(self.rows):,} rows{rate}; "
            f"the alarm was on for {self.alarms.mean():.1%} of them"
        )

    def html(self) -> str:
        """Write the report.

        Returns:
            One HTML page that needs no other file, with each sensor's actual and expected trend.
        """
        from drcore.backtesting.page import backtest_page  # It is slow to import matplotlib.

        return backtest_page(self)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Save the page of `html`.

        Args:
            path: A failed save leaves an older file there intact.
        """
        save_text(Path(path), [self.html()])
