"""Which of an embedding's columns are coordinates. People save labels and ids beside them."""

import re
from collections.abc import Container

import numpy as np

from drcore.errors import InputError
from drcore.tables.table import Table, quoted_list

# Such as `x`, `umap_y`, `UMAP1` and `0`. The groups are the stem before a letter or a number.
_AXIS_NAME = re.compile(r"(?i)(|.*[ _.-]|umap|t-?sne|pca?)[xyz]|(.*?)\d+")


def coordinate_columns(
    table: Table, numeric: list[int], in_data: Container[str], field: str
) -> list[int]:
    """Those of the `numeric` columns that are coordinates. `in_data` has the data's own."""
    names = table.columns
    # An array has no labels in it, and nor has a selection of the data's own columns.
    is_array = table.names is None and table.origin.first_line is None
    is_selection = table.names is not None and all(names[k] in in_data for k in numeric)
    if len(numeric) <= 2 or is_array or is_selection:
        return numeric
    fractional = [k for k in numeric if np.any(table.numbers(k) != np.rint(table.numbers(k)))]
    candidates = fractional if len(fractional) >= 2 else numeric
    by_stem: dict[object, list[int]] = {}
    for column in candidates:
        if axis := _AXIS_NAME.fullmatch(names[column].casefold()):
            by_stem.setdefault(axis.groups(), []).append(column)
    maps = [columns for columns in by_stem.values() if len(columns) >= 2]
    if len(maps) > 1:
        found = "; ".join(quoted_list(names[k] for k in columns) for columns in maps[:3])
        raise InputError(f"{field}: expected the columns of one map, but got several: {found}")
    return maps[0] if maps else candidates
