"""From the client's bodies to tables and options. Needs no Redis, so any process can do it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, Json

from drcore.errors import InputError, as_input_errors, prefix_errors
from drcore.preprocessing.options import Role
from drcore.tables.assembly import INDEX_NAMES, concatenate_tables, explicit_names
from drcore.tables.limits import OverBudget
from drcore.tables.matrices import as_table
from drcore.tables.names import find_columns
from drcore.tables.readers.files import read_table
from drcore.tables.readers.json_text import parse_json
from drcore.tables.table import Table
from drcore.tables.waveforms.reading import is_sound_file
from drcore.tables.waveforms.recordings import Recording
from drcore.tables.waveforms.settings import TOP_SHARE_OF_RATE
from drcore.tables.writing import zip_bytes
from drmap_api.budget import Body, Budget
from drmap_backend.basemaps.schemas import BasemapRequest
from drmap_backend.common.schemas import FailingFast

Family = Literal["dataframe", "csvform", "embedding", "waveform"]
TableReader = Callable[[object, str, int | None], Table]
"""From rows or a file, its name in errors, and the line of its header."""

_ROLES: dict[str, Role] = {"date": "time", "none": "ignored", "enum": "category"}
_MOST_BANDS = 256


def _by_position(text: object) -> object:
    """`1:0,2:1`, with columns counted from 1."""
    tight = ":".join(part.strip() for part in str(text or "").split(":"))
    pairs = (pair.partition(":") for pair in tight.replace(",", " ").split())
    return {position: value for position, _, value in pairs}


def _parsed(value: object) -> object:
    return parse_json(value.encode()) if isinstance(value, str) else value


class Window(BaseModel):
    """How a batch's verdicts become one status."""

    maxWindow: int = Field(5, ge=1)
    rateThreshold: float = Field(1, gt=0, le=1)
    threshold: float | None = None
    printScore: bool = True


class Segments(BaseModel):
    """The `mkfftseg_*` options: how recordings are cut into spectra."""

    model_config = ConfigDict(allow_inf_nan=False)

    di: int = Field(1, ge=1)
    hp: float = -1
    lp: float = -1
    nm: int = Field(0, ge=0)
    ol: float = Field(50, ge=0, le=95)
    sr: int = Field(48_000, gt=0)
    wf: Literal["hanning", "hamming"] = "hanning"
    wl: int = Field(65_536, ge=16, le=1 << 24)

    def read_options(self, first: bytes) -> dict[str, Any]:
        """A WAV file has its own rate, and all its channels are read."""
        is_sound = is_sound_file(first)
        rate = Recording.of_sound("", first).rate if is_sound else self.sr
        window = self.wl / rate
        high = min(self.lp, rate / 2) if self.lp > 0 else TOP_SHARE_OF_RATE * rate
        n_lines = (high - max(self.hp, 0)) * window
        return {
            "window": window,
            "overlap": self.ol / 100,
            "taper": "hann" if self.wf == "hanning" else "hamming",
            "min_frequency": self.hp if self.hp > 0 else None,
            "max_frequency": high,
            "n_bands": min(int(n_lines / max(self.nm, 4)), _MOST_BANDS) or 1 if self.nm else None,
            **({} if is_sound else {"sample_rate": rate, "channels": [str(self.di)]}),
        }


class Options(FailingFast, BaseModel):
    """The options that have a meaning here. The identna ones, in all their spellings, have none."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    label: str | None = None
    tag: str | None = None
    description: str | None = None
    randomSeed: int = 0
    weight_option_str: Annotated[dict[int, float], BeforeValidator(_by_position)] = {}
    type_option_str: Annotated[
        dict[int, Literal["float", "int", "date", "enum", "none"]], BeforeValidator(_by_position)
    ] = {}
    drop_columns: Json[list[str | int]] = []
    l2_normalization: bool = True
    id_columns: int | None = Field(None, ge=0)
    mapNo: int | None = None
    detabn_options: Annotated[Window, BeforeValidator(_parsed)] = Window()
    mkfftseg_options: Annotated[Segments, BeforeValidator(_parsed)] = Segments()


@dataclass(frozen=True)
class Upload:
    table: Table
    options: Options

    def fit_request(self, family: Family) -> BasemapRequest:
        geometry = self._as_embedding() if family == "embedding" else self._as_table()
        return _fit_request(self.options, family, data=self.table, **geometry)

    @property
    def _positions(self) -> list[int]:
        """Where each of the table's columns stands in the file, counted from 1 as the options do.

        The reader leaves out pandas' index and empty nameless columns, but the caller counts them.
        """
        unread = set(self.table.origin.left_out)
        return [k + 1 for k in range(len(self.table.columns) + len(unread)) if k not in unread]

    def _as_embedding(self) -> dict[str, Any]:
        columns = self.table.columns
        positions = self._positions
        count = self.options.id_columns
        if count is None:
            count = next((p - 1 for k, p in enumerate(positions) if k not in self.table.words), 0)
        roles = ("id" if position <= count else "number" for position in positions)
        return {
            "preprocess": "cosine" if self.options.l2_normalization else "none",
            "roles": dict(zip(columns, roles, strict=True)),
        }

    def _as_table(self) -> dict[str, Any]:
        """The client gives every number a weight of 1 unless told otherwise, so 1 is no choice."""
        columns = self.table.columns
        left_out = self.table.origin.left_out
        types = self.options.type_option_str
        given = self.options.weight_option_str
        width = len(columns) + len(left_out)
        if beyond := [position for position in (*types, *given) if not 1 <= position <= width]:
            raise InputError(f"the options name column {beyond[0]}; expected 1 to {width}")
        unwanted = [n for n in self.options.drop_columns if not (left_out and n in INDEX_NAMES)]
        dropped = set(find_columns(map(str, unwanted), columns, "drop_columns"))
        roles: dict[str, Role] = {}
        weights: dict[str, float] = {}
        for k, (name, position) in enumerate(zip(columns, self._positions, strict=True)):
            role = _ROLES.get(types.get(position, ""))
            weight = given.get(position, 1)
            if k in dropped or (weight == 0 and role != "time"):
                role = "ignored"
            elif role is None and position in types and (weight != 1 or k in self.table.words):
                role = "number"
            if role:
                roles[name] = role
            if weight != 1 and role not in ("time", "ignored"):
                weights[name] = weight
        return {"preprocess": "table", "roles": roles, "weights": weights}


@dataclass(frozen=True)
class Recordings:
    """The files of a waveform call, which a worker reads."""

    files: list[tuple[str, bytes]]
    options: Options

    @classmethod
    def of(cls, body: Body) -> Recordings:
        parts = {} if isinstance(body, bytes) else body
        files = [(name.split(".", 2)[-1], p) for name, p in parts.items() if isinstance(p, bytes)]
        if not files:
            raise InputError("files: expected WAV or CSV files")
        with as_input_errors():
            return cls(files, Options.model_validate(_texts_in(parts)))

    def fit_request(self, family: Family) -> BasemapRequest:
        with prefix_errors(self.files[0][0]):
            reading = self.options.mkfftseg_options.read_options(self.files[0][1])
        return _fit_request(self.options, family, data=zip_bytes(self.files), **reading)


def _fit_request(options: Options, family: Family, **fields: Any) -> BasemapRequest:
    tags = {"tag": options.tag, "description": options.description, "processMethod": family}
    with as_input_errors():
        return BasemapRequest(
            name=options.label or None,
            seed=options.randomSeed,
            tags={name: text for name, text in tags.items() if text},
            **fields,
        )


def _texts_in(form: dict[str, str | bytes]) -> dict[str, Any]:
    return {name: value for name, value in form.items() if isinstance(value, str) and value}


def read_upload(body: Body, budget: Budget) -> Upload | None:
    """None if that would cost more than the budget."""
    with suppress(OverBudget), budget.enforced():
        return upload_of(body, _read_here)
    return None


def upload_of(body: Body, read: TableReader) -> Upload:
    if isinstance(body, bytes):
        match fields := parse_json(body):
            case {"columns": list(names), "data": list(rows), **rest}:
                table = as_table(
                    read(rows, "data", None), "data", explicit_names(list(map(str, names)))
                )
                fields = rest | {"detabn_options": _window_of(rest)}
            case _:
                raise InputError("body: expected a data frame's `columns` and `data`")
    else:
        fields = _texts_in(body)
        files = [content for content in body.values() if isinstance(content, bytes)]
        with prefix_errors("files"):
            labels = [f"file {number + 1}" for number in range(len(files))]
            tables = [_read_file(*pair, read) for pair in zip(files, labels, strict=True)]
            table = concatenate_tables(tables, labels)
    with as_input_errors():
        return Upload(table, Options.model_validate(fields))


def _window_of(fields: dict[Any, Any]) -> dict[str, Any]:
    flat = ("max_window", "rate_threshold", "threshold", "print_score")
    pairs = zip(Window.model_fields, (fields.get(f"detabn_{name}") for name in flat), strict=True)
    return {name: value for name, value in pairs if value is not None}


def _read_here(content: object, field: str, header: int | None) -> Table:
    if isinstance(content, bytes):
        return read_table(content, field, header=header)
    return as_table(content, field)


def _read_file(content: bytes, field: str, read: TableReader) -> Table:
    try:
        table = read(content, field, None)
    except InputError:
        # The client cannot say where the header is, and writes pandas' 0,1,2, which could be data.
        with suppress(InputError):
            if not (table := read(content, field, 1)).names:
                table.check_well_formed(field)
                return table
        raise
    table.check_well_formed(field)
    return table
