"""The derived part of a basemap file: the members under `derived/`, which spare a load its fit.

The members mirror the fields of `DerivedPart`. That is safe here, unlike in the kept part, because
a file of another `DERIVED_VERSION` is never read, and a test pins each version's members.
"""

from collections.abc import Iterator, Mapping
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from drcore.monitor.archive import DERIVED_VERSION
from drcore.monitor.derived import DerivedPart
from drcore.numerics.arrays import Numbers, check_shapes


def to_members(derived: DerivedPart) -> dict[str, Numbers]:
    version = np.array([DERIVED_VERSION], np.int64)
    return {"derived/version": version} | dict(_flatten(derived, "derived"))


def from_members(archive: Mapping[str, Numbers]) -> DerivedPart:
    derived: DerivedPart = _read(DerivedPart, "derived", archive)
    return derived


def _flatten(value: Any, name: str) -> Iterator[tuple[str, Numbers]]:
    if isinstance(value, np.ndarray | float):
        yield name, np.atleast_1d(value)
    elif type(value) is tuple:
        yield f"{name}/count", np.array([len(value)], np.int64)
        for number, item in enumerate(value):
            yield from _flatten(item, f"{name}/{number}")
    elif value is not None:
        for field in get_type_hints(type(value)):
            yield from _flatten(getattr(value, field), f"{name}/{field}")


def _read(kind: Any, name: str, archive: Mapping[str, Numbers]) -> Any:
    if kind is float:
        check_shapes(np.float64, (1,), archive[name])
        return archive[name].item()
    if NoneType in get_args(kind):
        present = any(member.startswith(f"{name}/") for member in archive)
        return _read(get_args(kind)[0], name, archive) if present else None
    if get_origin(kind) is tuple:
        check_shapes(np.int64, (1,), count := archive[f"{name}/count"])
        return tuple(_read(get_args(kind)[0], f"{name}/{n}", archive) for n in range(count.item()))
    if get_origin(kind):  # Of the other types, only those of arrays are generic.
        return archive[name]
    fields = get_type_hints(kind).items()
    return kind(**{field: _read(part, f"{name}/{field}", archive) for field, part in fields})
