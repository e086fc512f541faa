"""New basemaps from an old one and further rows."""

from typing import TYPE_CHECKING

from drcore.support.progress import Progress
from drcore.tables.matrices import Matrix

if TYPE_CHECKING:
    from drcore.monitor.basemap import Basemap


def teach(basemap: Basemap, rows: Matrix, progress: Progress) -> Basemap:
    raise NotImplementedError


def retrain(basemap: Basemap, rows: Matrix, progress: Progress) -> Basemap:
    raise NotImplementedError
