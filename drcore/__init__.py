"""Score embeddings, draw maps, and judge new points against a basemap.

Names are imported on first use, so that importing the package does not load numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drcore.backtesting.replay import backtest
    from drcore.backtesting.results import Backtest
    from drcore.comparison.comparing import compare
    from drcore.errors import DrmapError, InputError
    from drcore.methods.bandmap.estimator import BandMap
    from drcore.methods.embedding import embed
    from drcore.metrics.report import ScoreReport
    from drcore.metrics.scoring import Scorer, score
    from drcore.monitor.basemap import Basemap
    from drcore.monitor.batches.results import DriftReport
    from drcore.monitor.detector.estimator import NoveltyDetector
    from drcore.monitor.results import AddplotResult, RowError
    from drcore.monitor.streams.incidents import Incident
    from drcore.monitor.streams.stream import Stream
    from drcore.tables.readers.files import read_table, read_waveform

__all__ = [
    "AddplotResult",
    "Backtest",
    "BandMap",
    "Basemap",
    "DriftReport",
    "DrmapError",
    "Incident",
    "InputError",
    "NoveltyDetector",
    "RowError",
    "ScoreReport",
    "Scorer",
    "Stream",
    "backtest",
    "compare",
    "embed",
    "read_table",
    "read_waveform",
    "score",
]

_HOMES = {
    "AddplotResult": "monitor.results",
    "Backtest": "backtesting.results",
    "BandMap": "methods.bandmap.estimator",
    "Basemap": "monitor.basemap",
    "DriftReport": "monitor.batches.results",
    "DrmapError": "errors",
    "Incident": "monitor.streams.incidents",
    "InputError": "errors",
    "NoveltyDetector": "monitor.detector.estimator",
    "RowError": "monitor.results",
    "ScoreReport": "metrics.report",
    "Scorer": "metrics.scoring",
    "Stream": "monitor.streams.stream",
    "backtest": "backtesting.replay",
    "compare": "comparison.comparing",
    "embed": "methods.embedding",
    "read_table": "tables.readers.files",
    "read_waveform": "tables.readers.files",
    "score": "metrics.scoring",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'drcore' has no attribute {name!r}")
    return getattr(import_module(f"drcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
