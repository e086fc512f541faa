import doctest
import inspect
import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drcore import Basemap, InputError, read_table
from drcore.preprocessing.preview import preview
from drcore.tables.readers import files
from drcore.tables.readers.files import read_vector
from drcore.tables.readers.options import ReadKeywords, ReadOptions
from drcore.tables.spellings import parse_number
from drcore.tables.timeline import time_cells
from drcore.tables.times import parse_times
from tests.support.exports import csv, wide
from tests.support.forms import FRAME, NAMELESS, NUMBERS, REFUSED, ROLES, SAME, lying_zip


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_table(form):
    content, options = SAME[form]
    table = read_table(content, **options)
    assert preview(table)[0] == ROLES
    assert table.cells(2) == FRAME["mode"].tolist()
    # A workbook keeps 16 digits.
    np.testing.assert_allclose(table.values[:, 3:], NUMBERS, rtol=1e-15 * ("xlsx" in form))


@pytest.mark.parametrize("form", NAMELESS)
def test_every_form_without_names_gives_the_same_numbers(form):
    table = read_table(NAMELESS[form][0])
    assert table.names is None
    np.testing.assert_array_equal(table.values, NUMBERS)


@pytest.mark.parametrize("form", REFUSED)
def test_a_refusal_names_the_cause(form):
    content, message = REFUSED[form]
    with pytest.raises(InputError, match=message):
        Basemap.fit(read_table(content), method="pca")


@pytest.mark.parametrize(
    ("text", "options", "names", "rows"),
    [
        ("a;b\n1.234;2\n", {"decimal": ","}, ("a", "b"), [[1234, 2]]),
        ("a;b\n1.234;2\n", {"decimal": "."}, ("a", "b"), [[1.234, 2]]),
        ("0,1\n5,6\n", {"header": 0}, None, [[0, 1], [5, 6]]),
        ("2020,2021\n5,6\n", {"header": 1}, ("2020", "2021"), [[5, 6]]),
        ("400,410,420\n0.5,0.1,0.7\n", {}, ("400", "410", "420"), [[0.5, 0.1, 0.7]]),
        ("1,2,3\n4,5,6\n", {}, None, [[1, 2, 3], [4, 5, 6]]),
        ("flow\n1,5\n2,25\n", {}, ("flow",), [[1.5], [2.25]]),
        ("a,b\n1,5\n2,25\n", {}, ("a", "b"), [[1, 5], [2, 25]]),
        ("1.5,2.5\n", {}, None, [[1.5, 2.5]]),
        ("100 200\n300 400\n", {}, None, [[100, 200], [300, 400]]),
        ("# a b\n1 2\n3 4\n", {}, ("a", "b"), [[1, 2], [3, 4]]),
        ("# log\n12,20\n22,30\n", {}, None, [[12, 20], [22, 30]]),
        ("By,Lab\nRate,100\n\nt,v\n0.1,2.5\n0.2,3\n", {}, ("t", "v"), [[0.1, 2.5], [0.2, 3]]),
        ("a,,b,,c,\n1,ok,2,ok,3,ok\n", {}, tuple("a1b3c5"), [[1, "ok", 2, "ok", 3, "ok"]]),
        ("a,b\n\uff15\uff10\uff0e\uff15,2\n3,4\n", {}, ("a", "b"), [[50.5, 2], [3, 4]]),
        ("#,b\n,1\n,2\n", {}, ("#", "b"), [[None, 1], [None, 2]]),
        ("a,a\n1,2\n", {}, ("a", "a (2)"), [[1, 2]]),
        ("on,share\nTRUE,12.5%\nfalse,(3%)\n", {}, ("on", "share"), [[1, 0.125], [0, -0.03]]),
        ("id,v\n007,1\n008,2\n", {}, ("id", "v"), [["007", 1], ["008", 2]]),
        ("id,v\n9007199254740993,1\n", {}, ("id", "v"), [["9007199254740993", 1]]),
        ('n,v\n"a,\nb",1\nc,2\n', {}, ("n", "v"), [["a,\nb", 1], ["c", 2]]),
        (
            "size,hue\ns,red\nm,red\ns,tan\n",
            {},
            ("size", "hue"),
            [["s", "red"], ["m", "red"], ["s", "tan"]],
        ),
    ],
)
def test_small_files(text, options, names, rows):
    table = read_table(text.encode(), **options)
    assert table.names == names
    assert list(map(table.row, range(len(table)))) == rows


@given(st.floats(-1e15, 1e15), st.sampled_from([",", "'", " "]))
def test_a_number_survives_its_spelling(number, thousands):
    written = f"{number:,}".replace(",", thousands)
    assert parse_number(written, ".") == number
    assert parse_number(written.translate(str.maketrans(",.", ".,")), ",") == number


@given(st.integers(0, 2**32 - 1), st.sampled_from([",.", ";,", "\t.", "\t,", "|."]), st.booleans())
def test_any_table_of_numbers_comes_back_exactly(seed, marks, header):
    rng = np.random.default_rng(seed)
    width = rng.integers(2, 9)
    rows = rng.normal(size=(rng.integers(1, 30), width)) * 10.0 ** rng.integers(-8, 9, width)
    frame = pd.DataFrame(rows).add_prefix("x")
    text = frame.to_csv(sep=marks[0], decimal=marks[1], header=header, index=False)
    assert read_table(text.encode()).values.tolist() == rows.tolist()


@pytest.mark.parametrize(
    ("late", "expected"), [("1.234,5", 1234.5), ("1.234", 1234), ("n/a", None), ("oops", "oops")]
)
def test_a_cell_far_below_the_plain_ones_is_still_read(late, expected):
    table = read_table(("a;b\n" + 300 * "1,5;2,5\n" + f"{late};1\n").encode())
    assert table.row(300) == [expected, 1]


@pytest.mark.parametrize("name", ReadOptions.model_fields)
def test_the_help_lists_each_option_with_its_default_and_meaning(name):
    option = ReadOptions.model_fields[name]
    assert inspect.signature(read_table).parameters[name].default == option.default
    assert f"{name}: {option.description}" in " ".join(read_table.__doc__.split())


def test_type_checkers_know_the_same_options():
    assert list(ReadKeywords.__annotations__) == list(ReadOptions.model_fields)


def test_the_example_in_the_help_runs():
    outcome = doctest.testmod(files)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_a_label_file_may_have_a_header():
    assert read_vector(b"mode\nidle\nrun\n", "labels", 2).tolist() == ["idle", "run"]
    assert read_vector(b"idle fast\nrun\n", "labels", 2).tolist() == ["idle fast", "run"]
    assert read_vector(pd.Series([0, 1]).to_csv().encode(), "labels", 2).cells(0) == [0, 1]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2026-02-01T10:00+01:00"], "2026-02-01 10:00:00+01:00"),
        (["2026-02-01T10:00-05"], "2026-02-01 10:00:00-05:00"),
        (["01.02.2026 10:00"], "2026-02-01 10:00:00"),
        (["01/02/2026", "13/02/2026"], "2026-02-01 00:00:00"),
        (["01/02/2026", "01/13/2026"], "2026-01-02 00:00:00"),
        (["Feb 1, 2026 3:00 PM"], "2026-02-01 15:00:00"),
        ([1769940000000.0], "2026-02-01 10:00:00+00:00"),
        (["01/02/2026"], "None"),
        (["10:00"], "None"),
    ],
)
def test_a_time_is_read_only_if_it_is_unambiguous(cells, expected):
    assert str(parse_times(cells)[0]) == expected


@pytest.mark.parametrize(("label", "n_rows"), [("Max", 5), ("Min", 4), ("Total", 5)])
def test_among_names_a_last_row_is_a_summary_only_if_its_numbers_say_so(label, n_rows):
    text = f"name,age,height\nAda,31,1.7\nBo,45,1.8\nCy,28,1.6\nDi,60,1.9\n{label},28,1.6\n"
    assert len(read_table(text.encode())) == n_rows


def test_units_are_kept_from_cells_and_from_their_own_row():
    assert read_table(SAME["long units"][0]).origin.units == {"flow °/h": "Nm3/h"}
    assert read_table(SAME["units"][0]).origin.units == {"flow °/h": "m³/h", "level": "m"}


def test_several_files_make_one_table_and_a_fault_names_its_file(tmp_path):
    paths = [tmp_path / "monday.csv", tmp_path / "tuesday.csv"]
    FRAME[:25].to_csv(paths[0], index=False)
    FRAME[25:].iloc[:, ::-1].to_csv(paths[1], index=False, sep=";", decimal=",")
    np.testing.assert_array_equal(read_table(paths).values[:, 3:], NUMBERS)
    paths[1].write_text(paths[1].read_text() + "\noops;1;2;run;B;2026-04-01\n")
    with pytest.raises(InputError, match=r"tuesday.csv, line 18, column 'count' is 'oops'"):
        Basemap.fit(read_table(paths))
    FRAME.drop(columns="level").to_csv(paths[1], index=False)
    with pytest.raises(InputError, match=r"tuesday.csv and monday.csv differ in .* 'level'"):
        read_table(paths)


def test_files_in_different_units_are_refused():
    with pytest.raises(InputError, match="'flow °/h' in 'Nm3/h'; expected 'l'"):
        read_table([SAME["units in the cells"][0], SAME["long units"][0]])


LOG = wide(12)


def log(head, row):
    return "\n".join([head, *(row.format(*r) for r in LOG.itertuples()), ""]).encode()


def with_two_rows_of_names():
    names = pd.MultiIndex.from_product([["P1"], LOG.columns[1:]])
    LOG.set_index("time").set_axis(names, axis=1).to_excel(file := io.BytesIO())
    return file.getvalue()


LOGS = {
    "events left off": log("#,time,flow,pressure,Detached,Stopped", "{0},{1},{2},{3}"),
    "names for the times below the rest": log(
        "Tag,,,flow,pressure,vibration\nUnit,,,l/s,bar,g\nDate,Time,sec,,,",
        "{1:%Y/%m/%d,%H:%M:%S},0.000,{2},{3},{4}",
    ),
    "padded signs": log("time,flow,pressure", "{1},+ {2},+  {3}"),
    "an empty first column": log(
        "Channels\t2\t\t\nSamples\t12\t12\t\nX_Value\tflow\tpressure\tComment", "\t{2}\t{3}"
    ),
    "two rows of names": with_two_rows_of_names(),
    "a day without rows": [csv(LOG[:5]), csv(LOG[:0]), b"", csv(LOG[5:])],
}


@pytest.mark.parametrize("form", LOGS)
def test_a_logger_s_layout_is_read(form):
    table = read_table(LOGS[form])
    table.check_well_formed("data")
    for name in "flow", "pressure":
        assert table.cells(table.columns.index(name)) == LOG[name].tolist()


@pytest.mark.parametrize("form", ["%Y-%m-%d-%H:%M:%S", "%Y_%m_%d %H.%M.%S", "%Y%m%d%H%M%S"])
def test_a_time_with_other_marks_is_read(form):
    table = read_table(csv(LOG, date_format=form))
    assert preview(table)[0]["time"] == "time"
    assert parse_times(table.cells(0)) == LOG["time"].tolist()


def test_a_spreadsheet_s_days_are_times():
    table = read_table(b"Timestamp,flow\n46097.333333,1\n,2\n46097.5,3\n")
    assert time_cells(table, [0]) == ["2026-03-16 08:00:00", None, "2026-03-16 12:00:00"]


def test_split_json_keeps_an_index_of_times():
    table = read_table(LOG.set_index("time").to_json(orient="split", date_format="iso").encode())
    assert parse_times(table.cells(0)) == LOG["time"].tolist()


def test_an_empty_row_between_files_keeps_its_place():
    table = read_table([b"a,b\n1,2\n,\n", b"a,b\n,\n3,4\n,\n"]).with_empty_rows()
    assert table.cells(0) == [1, None, None, 3]


@pytest.mark.parametrize("name", ["a.csv", "xl/workbook.xml"])
def test_a_member_that_is_larger_than_it_declares_is_not_unpacked(name):
    content = lying_zip(name, 60)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="not a whole xlsx"):
            read_table(content)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
