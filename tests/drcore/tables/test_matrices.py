import numpy as np
import pandas as pd
import pytest

import drcore
from drcore import InputError
from drcore.tables.matrices import as_table
from drcore.tables.table import Table
from drcore.tables.vectors import as_groups

ROWS = [[1.0, 2.0], [3.0, 4.0]]
SOUND = [[5, 1], [2, 7]]


@pytest.mark.parametrize(
    ("matrix", "names"),
    [
        (ROWS, None),
        ([[True, "2"], [3, " 4.0 "]], None),
        (np.array(ROWS, np.int8, order="F"), None),
        (np.array(ROWS, ">f4"), None),
        (pd.DataFrame(ROWS), None),
        (pd.DataFrame(ROWS, columns=["a", "b"], index=[7, 3]).astype({"a": "Int64"}), ("a", "b")),
        (pd.DataFrame(ROWS, columns=["a", "b"]).astype(str), ("a", "b")),
        ({"a": [1, 3], "b": [2, 4]}, ("a", "b")),
        (list(pd.DataFrame(ROWS, columns=["a", "b"]).itertuples(index=False)), ("a", "b")),
        ([{"a": 1, "b": 2}, {"B": 4, "a": 3}], ("a", "b")),
    ],
)
def test_every_form_gives_the_same_numbers(matrix, names):
    table = as_table(matrix, "data")
    assert table.values.tolist() == ROWS
    assert table.names == names
    assert table.words == {}


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 2], [3], *SOUND], "row 1 has 1 values; expected 2"),
        ([[1, 2], 3, *SOUND], "row 1 is 3"),
        ([[1, 2], [3, "x"], *SOUND], "row 1, column 1 is 'x'"),
        ([[1, None], *SOUND], "row 0, column 1 is NaN or empty"),
        ([[1, [2]], *SOUND], r"row 0, column 1 is '\[2\]'"),
        ("data.csv", "read_table"),
        (np.array([[1, -np.inf], *SOUND], np.float32), "row 0, column 1 is '-inf'"),
        ([[1, 1e200], *SOUND], "row 0, column 1 is 1e"),
        ([[1, 10**400], *SOUND], "row 0, column 1 is"),
        (np.ma.masked_equal([[1, 9], *SOUND], 9), "row 0, column 1 is NaN"),
        (pd.DataFrame({"flow": [1, None, 2]}), "row 1, column 'flow'"),
        (pd.DataFrame({"a": [1, 5, 2], "b": list("xxy")}), "'b' is 'x'.*preprocess=table"),
        ([1, 2, 3], "expected rows"),
        (np.ones((3, 2), complex), "got complex128"),
    ],
)
def test_a_fault_in_raw_data_is_named(matrix, message):
    with pytest.raises(InputError, match=f"^data.*{message}"):
        drcore.embed(matrix, "pca")


def test_labels_keep_their_type():
    assert as_groups([3.0, 1.0, 3.0], "labels").labels == (1, 3)
    assert as_groups(pd.Series(["b", "a"]), "labels").numbers.tolist() == [1, 0]
    assert as_groups([None, "a"], "labels").labels == ("a", None)
    assert as_groups(np.array([2, np.nan, 1]), "labels").labels == (1, 2, None)
    with pytest.raises(InputError, match="series: row 1 is empty"):
        as_groups(["a", None], "series")


def test_the_names_of_unnamed_columns_are_made_once():
    """Loops over the columns ask for them, which would take minutes for a wide table."""
    table = Table(np.zeros((1, 50)))
    assert table.columns is table.columns
