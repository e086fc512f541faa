import numpy as np
import pandas as pd
import pytest

from drcore import InputError, read_table
from drcore.tables.files import read_vector
from tests.support.data import npy

ROWS = [[0.1, 2.0], [3.5, -4e-7]]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (npy(np.array(ROWS)), None),
        (npy(np.asfortranarray(ROWS)), None),
        (b"0.1,2\n3.5,-4e-7", None),
        (b"a,b\n0.1,2\n3.5,-4e-7\n", ("a", "b")),
        (b'\xef\xbb\xbf"a", b\r\n\r\n0.1, 2\r\n3.5,"-4e-7"\r\n\r\n', ("a", "b")),
        (pd.DataFrame(ROWS).to_csv().encode(), None),
        (pd.DataFrame(ROWS).to_csv(index=False).encode(), None),
        (pd.DataFrame(ROWS, columns=["a", "b"]).to_csv().encode(), ("a", "b")),
    ],
)
def test_every_form_gives_the_same_numbers(content, names):
    table = read_table(content)
    assert (table.floats().tolist(), table.names) == (ROWS, names)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows follow"),
        (b"a,b\n1,2\n3\n", "line 3 has 1 values"),
        (b"a,b\n1,2\n3,4,5\n", "line 3 has 3 values"),
        (b"a,b\n1,2,0\n3,4,0\n", "line 2 has 3 values"),
        (b"a,b\n1,2\n3,oops\n", "line 3, column 'b' is 'oops'"),
        (b"a,b\n1,\n", "line 2, column 'b' is empty"),
        (b"n/a,2\n3,4\n", "header or damaged data"),
        (b"0,1\n5,6\n", "column numbers or data"),
        (b"\xff\xfea\x00", "not readable text"),
        (npy(np.ones((9, 9)))[:-8], "not a whole .npy"),
        (npy(np.array([[{}]])), "not a whole .npy"),
    ],
)
def test_a_fault_is_named(content, message):
    with pytest.raises(InputError, match=message):
        read_table(content)


def test_a_label_file_may_have_a_header():
    assert read_vector(b"mode\nidle\nrun\n", "labels", 2).tolist() == ["idle", "run"]
    assert read_vector(b"idle\nrun\n", "labels", 2).tolist() == ["idle", "run"]
    assert read_vector(pd.Series([0, 1]).to_csv().encode(), "labels", 2).tolist() == [0, 1]
