"""The basemap file. Each fixture was written by a release of its format: never write one again."""

import io
import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from pydantic_core import to_jsonable_python

from drcore import Basemap, Stream
from drcore.errors import FormatError
from drcore.monitor import derived
from drcore.monitor.archive import DERIVED_VERSION, is_current
from drcore.monitor.archive.kept_part import CategoryEntry, Document
from tests.support.data import ROOT, blobs

FIXTURES = ROOT / "tests/fixtures/basemaps"
# For each file of version 1: what its release showed of it, and the results for some points.
VERSION_1 = json.loads((FIXTURES / "version-1.json").read_text())
MIXED = VERSION_1["categories-and-gaps"]


def saved(basemap):
    basemap.save(file := io.BytesIO())
    return file.getvalue()


def members_of(content):
    members = dict(np.load(io.BytesIO(content)))
    return members | {"document": json.loads(members["document"].tobytes())}


def file_of(members):
    document = np.frombuffer(json.dumps(members["document"]).encode(), np.uint8)
    np.savez(file := io.BytesIO(), **members | {"document": document})
    return file


def without_derived(members):
    return {name: value for name, value in members.items() if not name.startswith("derived/")}


def assert_as_recorded(basemap, recorded):
    arrays = {
        "rows": [basemap.table.row(row) for row in range(len(basemap.table))],
        "coordinates": basemap.coordinates.tolist(),
        "clusters": basemap.clusters.tolist(),
    }
    for name, expected in recorded["kept"].items():
        got = arrays[name] if name in arrays else getattr(basemap, name)
        assert to_jsonable_python(got) == expected, name
    results = basemap.addplot(recorded["points"], stream=Stream())
    # The detector is derived again, so only what a user acts on must be as it was.
    for result, expected in zip(results, recorded["results"], strict=True):
        assert result.anomaly == expected["anomaly"]
        assert result.anomaly or to_jsonable_python(result.source) == expected["source"]
        assert result.empty == expected["empty"]
        assert result.unseen == expected["unseen"]


@pytest.fixture(scope="module")
def mixed_file():
    """A current file that has every optional member."""
    return saved(Basemap.load(FIXTURES / "version-2.drmap"))


@pytest.fixture
def no_fitting(monkeypatch):
    # pytest.fail raises no Exception, so it is not taken for damage to the file.
    monkeypatch.setattr(derived, "train_detector", lambda *_: pytest.fail("a detector was fitted"))


@pytest.mark.parametrize("name", VERSION_1)
def test_version_1_opens_whole_and_is_saved_as_current(name):
    path = FIXTURES / f"version-1-{name}.drmap"
    assert not is_current(path)
    basemap = Basemap.load(path)
    assert_as_recorded(basemap, VERSION_1[name])
    file = io.BytesIO(saved(basemap))
    assert is_current(file)
    assert_as_recorded(Basemap.load(file), VERSION_1[name])


def test_version_1_of_a_timed_table_keeps_its_rows_and_map():
    path = ROOT / "tests/fixtures/version-1.drmap"
    basemap = Basemap.load(path)
    with np.load(path) as members:
        np.testing.assert_array_equal(basemap.table.values, members["0"])
        np.testing.assert_array_equal(basemap.coordinates, members["1"])
        np.testing.assert_array_equal(basemap.clusters, members["2"])
    assert basemap.table.row(0)[:2] == ["2026-03-09 00:00:00", "full load"]
    assert basemap.weights["inlet °C"] == 0.5


def test_version_2_opens_whole():
    assert_as_recorded(Basemap.load(FIXTURES / "version-2.drmap"), MIXED)


def test_a_current_file_loads_without_a_fit_and_loses_nothing(mixed_file, no_fitting):
    assert saved(Basemap.load(io.BytesIO(mixed_file))) == mixed_file


@pytest.mark.parametrize("part", ["absent", "of another version"])
@pytest.mark.parametrize("preprocess", ["none", "cosine", "table"])
def test_a_part_that_is_derived_again_equals_the_fitted_one(preprocess, part):
    rows, _ = blobs(90)
    if preprocess == "table":
        rows[::4, 1] = np.nan
    content = saved(Basemap.fit(rows, method="pca", preprocess=preprocess))
    members = without_derived(members_of(content))
    if part == "of another version":
        members["derived/version"] = np.array([DERIVED_VERSION + 1])
        members["derived/left_out"] = np.zeros(1, np.int8)
    file = file_of(members)
    assert not is_current(file)
    assert saved(Basemap.load(file)) == content


def test_the_derived_members_are_those_of_their_version(mixed_file):
    """If this fails, raise `DERIVED_VERSION`, and pin the new version's members."""
    members = members_of(mixed_file)
    derived_names = sorted(members.keys() - without_derived(members).keys())
    lines = [f"{name} {members[name].dtype} {members[name].ndim}" for name in derived_names]
    assert lines == (FIXTURES / f"derived-{DERIVED_VERSION}.txt").read_text().splitlines()


def test_a_file_that_claims_to_be_current_is_never_fitted(mixed_file, no_fitting):
    current = members_of(mixed_file)
    old = members_of((FIXTURES / "version-1-plain.drmap").read_bytes())
    for members in without_derived(current), old:
        file = file_of(members | {"derived/version": current["derived/version"]})
        assert is_current(file)
        with pytest.raises(FormatError):
            Basemap.load(file)


def test_any_array_that_is_missing_cut_short_or_retyped_is_refused(mixed_file, no_fitting):
    members = members_of(mixed_file)
    for name in members.keys() - {"document"}:
        damaged = [members | {name: members[name].astype(np.float16)}]
        # These two may have any length.
        if len(members[name]) and name not in ("derived/left_out", "derived/episodes"):
            damaged.append(members | {name: members[name][:0]})
        if name != "derived/version":
            damaged.append({other: members[other] for other in members if other != name})
        for file in map(file_of, damaged):
            with pytest.raises(FormatError):
                Basemap.load(file)


MANY_LEVELS = {"column": 4, "levels": 201 * ["x"], "rare_levels": [], "new_level_rate": 0}


@pytest.mark.parametrize(
    ("fields", "arrays", "message"),
    [
        ({"categories": [MANY_LEVELS]}, {}, "at most 200"),
        ({"preprocess": "none"}, {}, "has categories"),
        ({"columns": 100_000 * [None]}, {}, "1 validation error"),
        ({"labels": ["one"]}, {}, "labels do not fit"),
        ({"false_alarm_rate": 7}, {}, "false_alarm_rate"),
        ({}, {"clusters": np.full(60, 2**40)}, "out of range"),
        ({}, {"rows": np.full((60, 7), np.inf)}, "no text"),
        ({"texts": {}}, {"rows": np.full((60, 7), 1e300)}, "its rows"),
        ({}, {"rows": np.empty((0, 10**9))}, "do not fit"),
    ],
)
def test_a_damaged_kept_part_is_refused_before_any_fit(
    mixed_file, no_fitting, fields, arrays, message
):
    members = without_derived(members_of(mixed_file)) | arrays
    members["document"] |= fields
    with pytest.raises(FormatError, match=message) as caught:
        Basemap.load(file_of(members))
    assert len(str(caught.value)) < 400


def test_an_unknown_format_version_is_named():
    with pytest.raises(FormatError, match="format version 99"):
        Basemap.load(file_of({"document": {"format_version": 99}}))


@pytest.mark.parametrize("read", [Basemap.load, is_current])
def test_other_files_are_refused(mixed_file, read):
    np.savez_compressed(compressed := io.BytesIO(), **np.load(io.BytesIO(mixed_file)))
    for content in b"", pickle.dumps([1]), mixed_file[:-100], compressed.getvalue():
        with pytest.raises(FormatError):
            read(io.BytesIO(content))


def test_asking_for_the_version_does_not_load_numba():
    program = "import sys, drcore.monitor.archive; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_the_docs_name_every_field_and_kept_member(mixed_file):
    documented = set(re.findall(r"`([\w/]+)`", (ROOT / "docs/basemap-file.md").read_text()))
    members = without_derived(members_of(mixed_file))
    assert {*Document.model_fields, *CategoryEntry.model_fields, *members} - documented == set()
