"""The types of the client's arguments, for type checkers. The requests have their meanings."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import TypedDict

from drcore.backtesting.periods import Ranges
from drcore.comparison.grid import MethodChoices
from drcore.metrics.options import ScoreKeywords
from drcore.preprocessing.options import Preprocess, Role
from drcore.tables.matrices import Matrix
from drcore.tables.readers.options import ReadKeywords
from drcore.tables.vectors import Vector

Data = Matrix | os.PathLike[str] | Sequence[os.PathLike[str]] | bytes | str
"""Rows in any form, a file's path or content, the paths of several files, or a dataset's id."""
PerRow = Vector | os.PathLike[str] | str | None


class ScoreOptions(ScoreKeywords[Data, PerRow], ReadKeywords, total=False):
    per_row: bool
    plots: bool


class CompareOptions(ScoreKeywords[Data, PerRow], ReadKeywords, total=False):
    methods: MethodChoices
    seeds: Sequence[int] | int
    grid: Mapping[str, Sequence[object]] | None
    embeddings: Mapping[str, Data]
    embedding: Data


class BasemapOptions(ReadKeywords, total=False):
    method: str
    params: Mapping[str, object] | None
    seed: int
    preprocess: Preprocess
    columns: Sequence[str] | None
    roles: Mapping[str, Role] | None
    weights: Mapping[str, float] | None
    labels: PerRow
    false_alarm_rate: float
    name: str | None
    tags: Mapping[str, str]
    embedding: Data | None
    running: str | None


class AddplotOptions(ReadKeywords, total=False):
    columns: Sequence[str] | None
    false_alarm_rate: float | None
    stream: str | None
    ids: Sequence[str | int] | None
    timestamps: Sequence[datetime | str] | None
    record: bool


class DriftOptions(ReadKeywords, total=False):
    columns: Sequence[str] | None
    false_alarm_rate: float | None


class UploadOptions(ReadKeywords, total=False):
    columns: Sequence[str] | None


class HistoryOptions(TypedDict, total=False):
    after: str
    stream: str
    anomaly: bool
    since: datetime | str
    until: datetime | str


class SendOptions(ReadKeywords, total=False):
    monitor_column: str
    columns: Sequence[str] | None
    false_alarm_rate: float | None
    ids: Sequence[str | int] | None
    timestamps: Sequence[datetime | str] | None
    record: bool


class DelayOptions(TypedDict, total=False):
    on_delay: int
    off_delay: int | None
    merge: int
    settle: int


class MonitorKeywords(DelayOptions, total=False):
    false_alarm_rate: float | None
    running: str | None
    interval: str | float | timedelta | None
    notify: Sequence[str] | None


class BacktestOptions(BasemapOptions, DelayOptions, total=False):
    exclude: Ranges
    keep: bool


class IncidentOptions(TypedDict, total=False):
    kind: str
    acknowledged: bool
    open: bool
    label: str
    since: datetime | str
    until: datetime | str


class ReviewOptions(TypedDict, total=False):
    acknowledged: bool
    note: str | None
    label: str | None


class RetrainOptions(TypedDict, total=False):
    since: datetime | str
    until: datetime | str
    with_incidents: bool


class TrendOptions(TypedDict, total=False):
    since: datetime | str
    until: datetime | str
    points: int
    column: Sequence[str]
    columns: bool
