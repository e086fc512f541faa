import numpy as np
import pandas as pd
import pytest

from drcore import InputError
from drcore.tables.geometry import Geometry
from drcore.tables.table import as_table
from drcore.tables.vectors import as_groups
from tests.support.data import blobs

ROWS = [[1.0, 2.0], [3.0, 4.0]]


@pytest.mark.parametrize(
    ("matrix", "names"),
    [
        (ROWS, None),
        (np.array(ROWS, np.int8, order="F"), None),
        (np.array(ROWS, ">f4"), None),
        (pd.DataFrame(ROWS), None),
        (pd.DataFrame(ROWS, columns=["a", "b"]).astype({"a": "Int64"}), ("a", "b")),
        ([{"a": 1, "b": 2}, {"b": 4, "a": 3}], ("a", "b")),
    ],
)
def test_every_form_gives_the_same_numbers(matrix, names):
    table = as_table(matrix, "data")
    assert (table.floats().tolist(), table.names) == (ROWS, names)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 2], [3]], "row 1 has 1 values, but row 0 has 2"),
        ([[1, 2], 3], "row 1 is 3"),
        ([[1, 2], [3, "4"]], "row 1, column 1 is '4'"),
        ([[1, None]], "row 0, column 1 is empty"),
        ([[1, [2]]], "row 0, column 1 is"),
        ([[1, 2], [np.nan, 4]], "row 1, column 0 is NaN"),
        (np.array([[1, -np.inf]], np.float32), "row 0, column 1 is -inf"),
        ([[1, 1e200]], "row 0, column 1 is 1e"),
        ([[1, 10**400]], "larger than"),
        (np.ma.masked_equal([[1, 2]], 2), "row 0, column 1 is NaN"),
        (pd.DataFrame({"flow": [1, None]}), "row 1, column 'flow'"),
        (pd.DataFrame(ROWS, columns=["a", "a"]), "'a' repeat"),
        ([{"a": 1}, {"b": 1}], "differ in columns 'a', 'b'"),
        ([1, 2, 3], "expected rows of numbers"),
        (np.ones((2, 2), complex), "expected a number"),
    ],
)
def test_a_fault_is_named(matrix, message):
    with pytest.raises(InputError, match=f"^data.*{message}"):
        as_table(matrix, "data")


def test_labels_keep_their_type():
    assert as_groups([3.0, 1.0, 3.0], "labels").labels == (1, 3)
    assert as_groups(pd.Series(["b", "a"]), "labels").numbers.tolist() == [1, 0]
    with pytest.raises(InputError, match="labels: row 1 is None"):
        as_groups(["a", None], "labels")


def test_auto_scales_only_columns_in_different_units():
    rows, _ = blobs()
    assert Geometry.fit(rows, "auto").kind == "none"
    assert Geometry.fit(rows * [1, 1, 1, 1, 1, 1, 1, 1000], "auto").kind == "table"
