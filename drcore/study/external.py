"""Maps that were drawn elsewhere, and published figures, from a folder."""

import json
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

import numpy as np

from drcore.comparison.runs import RunOutput
from drcore.errors import InputError
from drcore.numerics.arrays import Floats
from drcore.preprocessing.geometry import numeric_matrix
from drcore.synthetic import SyntheticSet
from drcore.tables.matrices import as_table
from drcore.tables.readers.files import read_table

Published = dict[str, dict[str, dict[str, float]]]
"""By set, method and metric."""

_PARTS = {part.name for part in fields(SyntheticSet)}
_ADDED = "_added"


def external_maps(folder: Path, case: str, made: SyntheticSet) -> Iterator[RunOutput]:
    """The arrays in `CASE.npz`, and the tables called `CASE.NAME.csv` or the like."""
    maps = {}
    if (archive := folder / f"{case}.npz").exists():
        with np.load(archive) as arrays:
            if "data" in arrays and not _same(arrays["data"], made.data):
                reason = f"{archive.name} holds other data than this run's"
                yield from (RunOutput(name, error=reason) for name in arrays if _is_map(name))
                return
            maps = {name: as_table(arrays[name], name) for name in arrays if name not in _PARTS}
    for path in sorted(folder.glob(f"{case}.*.*")):
        maps[path.name.removeprefix(f"{case}.").split(".")[0]] = read_table(path)
    numbers = {name: numeric_matrix(table, name) for name, table in maps.items()}
    for name in filter(_is_map, numbers):
        if len(numbers[name]) == len(made.data):
            yield RunOutput(name, None, numbers[name], placed=numbers.get(name + _ADDED))
        else:
            yield RunOutput(name, error=f"it has {len(numbers[name])} rows, not {len(made.data)}")


def published_figures(folder: Path) -> Published:
    """The medians in `published.json`, under our names for the methods."""
    if not (path := folder / "published.json").exists():
        return {}
    try:
        return {
            name: {_our_name(method): figures for method, figures in methods.items()}
            for name, methods in json.loads(path.read_bytes()).items()
        }
    except (ValueError, AttributeError) as error:
        raise InputError(f"{path}: expected figures by set, method and metric ({error})") from None


def _our_name(method: str) -> str:
    """Such as `tsne` for `t-SNE`."""
    return method.lower().removesuffix("-embedding").replace("-", "")


def _is_map(name: str) -> bool:
    return name not in _PARTS and not name.endswith(_ADDED)


def _same(theirs: Floats, ours: Floats) -> bool:
    """Whether they are the same data, allowing for a file that keeps only single precision."""
    return theirs.shape == ours.shape and np.allclose(theirs, ours, rtol=1e-4, atol=1e-6)
