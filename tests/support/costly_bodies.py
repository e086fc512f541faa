"""Bodies of under 1 MB that are made to cost far more than their size suggests.

Each is a path, a function from the basemaps' ids to httpx's arguments, and the right status.
"""

import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import write_table

from tests.support.data import npy
from tests.support.forms import lying_zip, workbook

WIDE = 19_000
_rng = np.random.default_rng(0)
_ROWS = _rng.normal(size=(60, 3))


def fit_basemaps(client):
    frame = pd.DataFrame({"a": _ROWS[:, 0], "mode": 30 * ["idle", "run"]})
    wide = _rng.normal(size=(30, WIDE))
    return {
        "narrow": client.fit_basemap(_ROWS, method="pca", columns=list("abc")).id,
        "mixed": client.fit_basemap(frame, method="pca").id,
        "wide": client.fit_basemap(wide, method="pca").id,
    }


def as_json(body):
    content = json.dumps(body, separators=(",", ":"))
    return {"content": content, "headers": {"Content-Type": "application/json"}}


def points(basemap, rows, **more):
    return lambda ids: as_json({"basemap_id": ids[basemap], "points": rows(), **more})


def points_file(basemap, content):
    return lambda ids: {"data": {"basemap_id": ids[basemap]}, "files": {"points": content()}}


def upload(content):
    return lambda ids: {"files": {"file": content()}}


def scored(**more):
    rows = _ROWS.tolist()
    return lambda ids: as_json(
        {"data": rows, "embedding": rows} | {k: v() for k, v in more.items()}
    )


def form(content):
    media_type = "multipart/form-data; boundary=boundary"
    return lambda ids: {"content": content(), "headers": {"Content-Type": media_type}}


def toorpia_file(content, **fields):
    return lambda ids: {"files": {"files": content()}, "data": fields, "params": {"async": "true"}}


def sheet(rows, strings=b""):
    """A workbook whose first sheet has this XML for its rows."""
    plain = zipfile.ZipFile(io.BytesIO(workbook(a=[["x"]])))
    members = {name: plain.read(name) for name in plain.namelist()}
    members["xl/worksheets/sheet1.xml"] = b"<worksheet><sheetData>%b</sheetData></worksheet>" % rows
    members["xl/sharedStrings.xml"] = b"<sst>%b</sst>" % strings
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        for name, content in members.items():
            book.writestr(name, content)
    return file.getvalue()


def each_row(cells, count):
    return b"".join(
        b'<row r="%d">%b</row>' % (n, cells.replace(b"#", b"%d" % n)) for n in range(1, count)
    )


def parquet(**columns):
    write_table(pa.table(columns), file := io.BytesIO(), compression="zstd")
    return file.getvalue()


def basemap_file_that_names_one_array_often():
    fields = {"rows": 20_000 * [{"$array": "0"}]}
    document = json.dumps({"format_version": 1, "fields": fields}).encode()
    arrays = {"0": np.zeros(50_000), "document": np.frombuffer(document, np.uint8)}
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def names(count):
    return ",".join(f"c{n:x}" for n in range(count)).encode()


def long_label(length):
    rows = 10_000 * [[1]]
    return scored(
        data=lambda: rows, embedding=lambda: rows, labels=lambda: [length * "x", *9999 * "a"]
    )


_PART = b'--boundary\r\nContent-Disposition: form-data; name="%b"\r\n\r\n'
_LONG_LEVELS = b"a,mode\n" + 1000 * (b"0.5," + 100_000 * b"x" + b"\n")

BODIES = {
    "records with a key each": (
        "/addplot",
        points("narrow", lambda: [{f"k{n}": 1} for n in range(4000)]),
        422,
    ),
    "a megabyte of such records": (
        "/addplot",
        points("narrow", lambda: [{f"{n:x}": 1} for n in range(80_000)]),
        422,
    ),
    "points with a key each beside the columns": (
        "/addplot",
        points("narrow", lambda: [{"a": 0, "b": 0, "c": 0, f"k{n}": 1} for n in range(1000)]),
        200,
    ),
    "such records to store": (
        "/datasets",
        lambda ids: as_json({"file": [{f"k{n}": 1} for n in range(4000)]}),
        413,
    ),
    "empty records": ("/addplot", points("narrow", lambda: [{"a": 1}, *13_000 * [{}]]), 422),
    "one record of 90,000 keys": (
        "/addplot",
        points("narrow", lambda: [{f"{n:x}": 1 for n in range(90_000)}]),
        200,
    ),
    "one row of 100,000 words": ("/addplot", points("narrow", lambda: [100_000 * ["a"]]), 422),
    "one row of 30,000 words": ("/addplot", points("narrow", lambda: [30_000 * ["a"]]), 422),
    "a word among 19,000 numbers": (
        "/addplot",
        points("narrow", lambda: [["a", *19_000 * [1]]]),
        422,
    ),
    "two long rows and many numbers": (
        "/addplot",
        points("narrow", lambda: [*2 * [1000 * [1]], *190_000 * [1]]),
        413,
    ),
    "a nearly empty point": ("/addplot", points("wide", lambda: [[1, *(WIDE - 1) * [None]]]), 200),
    "ten nearly empty points": (
        "/addplot",
        points("wide", lambda: 10 * [[1, *(WIDE - 1) * [None]]]),
        200,
    ),
    "30,000 points": (
        "/addplot",
        points("narrow", lambda: 30_000 * [[1, 1, 1]], record=False),
        200,
    ),
    "long levels, gzipped": (
        "/addplot",
        points_file("mixed", lambda: gzip.compress(_LONG_LEVELS)),
        422,
    ),
    "ids of the wrong type": ("/addplot", points("narrow", list, ids=300_000 * [{}]), 422),
    "times that are none": ("/addplot", points("narrow", list, timestamps=200_000 * ["x"]), 422),
    "a label of 20,000 characters": ("/score", long_label(20_000), 413),
    "a label of 1,000 characters": ("/score", long_label(1000), 200),
    "unknown fields": ("/score", lambda ids: as_json({f"{n:x}": 1 for n in range(90_000)}), 413),
    "wrong roles": ("/score", scored(roles=lambda: {f"{n:x}": 1 for n in range(90_000)}), 422),
    "wrong groups": ("/score", scored(groups=lambda: 400_000 * "x,"), 422),
    "wrong bands": ("/score", scored(bands=lambda: 400_000 * [0]), 422),
    "many spellings of missing": ("/score", scored(missing=lambda: 400_000 * [1]), 422),
    "many methods": ("/compare", scored(methods=lambda: 200_000 * "pca,"), 422),
    "many seeds": ("/compare", scored(seeds=lambda: list(range(100_000))), 422),
    "many embeddings": (
        "/compare",
        scored(embeddings=lambda: {f"{n:x}": "id" for n in range(70_000)}),
        404,
    ),
    "an oversize recipe": (
        "/datasets/synthetic",
        lambda ids: as_json(
            {"name": "clusters", "params": {"n_rows": 5_000_000, "n_columns": 100_000}}
        ),
        413,
    ),
    "a large login": ("/toorpia/auth/login", lambda ids: as_json({"apiKey": 900_000 * "x"}), 413),
    "a gzip for toorPIA": (
        "/toorpia/data/basemap_embedding",
        toorpia_file(lambda: gzip.compress(20_000_000 * b"1,2\n")),
        415,
    ),
    "60,000 columns for toorPIA": (
        "/toorpia/data/addplot_csvform",
        toorpia_file(lambda: names(60_000) + 2 * (b"\n" + 59_999 * b"a," + b"1")),
        202,
    ),
    "long options for toorPIA": (
        "/toorpia/data/basemap_csvform",
        toorpia_file(lambda: b"a,b\n1,2\n", weight_option_str=900_000 * " " + "x"),
        202,
    ),
    "an empty cell in column XFD": (
        "/datasets",
        upload(lambda: sheet(each_row(b'<c r="A#"><v>1.5</v></c><c r="XFD#"/>', 20_000))),
        201,
    ),
    "a value in a far corner": (
        "/datasets",
        upload(
            lambda: sheet(b'<row r="1"><c r="A1"><v>1</v></c><c r="ZZ100000"><v>1</v></c></row>')
        ),
        413,
    ),
    "a far corner without addresses": (
        "/datasets",
        upload(
            lambda: sheet(
                b'<row><c><v>1</v></c></row><row r="100000">%b</row>' % (700 * b"<c><v>1</v></c>")
            )
        ),
        413,
    ),
    "one long shared string": (
        "/datasets",
        upload(
            lambda: sheet(
                each_row(b'<c r="A#" t="s"><v>0</v></c>', 50_000),
                b"<si><t>%b</t></si>" % (100_000 * b"x"),
            )
        ),
        413,
    ),
    "600,000 cells in a workbook": (
        "/datasets",
        upload(lambda: sheet(30_000 * (b"<row>%b</row>" % (20 * b"<c><v>1.5</v></c>")))),
        201,
    ),
    "a gzip of 20 MB": ("/datasets", upload(lambda: gzip.compress(2_500_000 * b"1.5,2.5\n")), 201),
    "a gzip of 11 MB": (
        "/datasets",
        upload(lambda: gzip.compress(700_000 * b"1.50000,2.50000\n")),
        201,
    ),
    "a gzip of blank lines": (
        "/datasets",
        upload(lambda: gzip.compress(b"a,b\n1,2\n" + 3_000_000 * b"\n" + b"1,2\n")),
        201,
    ),
    "a gzip of one line": ("/datasets", upload(lambda: gzip.compress(11_000_000 * b",")), 422),
    "a gzip of empty JSON rows": (
        "/datasets",
        upload(lambda: gzip.compress(b"[" + 3_900_000 * b"[]," + b"[]]")),
        422,
    ),
    "Parquet of 5 million equal cells": (
        "/datasets",
        upload(lambda: parquet(a=np.zeros(5_000_000, np.int8))),
        201,
    ),
    "Parquet of one long word": (
        "/datasets",
        upload(
            lambda: parquet(
                a=pa.DictionaryArray.from_arrays(np.zeros(1_000_000, np.int32), [100_000 * "x"])
            )
        ),
        201,
    ),
    "60,000 columns of text": (
        "/datasets",
        upload(lambda: names(60_000) + 2 * (b"\n" + 59_999 * b"a," + b"1")),
        201,
    ),
    "4,000 columns in 8 KB": ("/datasets", upload(lambda: 3999 * b"1," + b"1"), 201),
    "a wide header over short lines": (
        "/datasets",
        upload(lambda: names(1000) + b"\n" + 300 * (999 * b"1," + b"1\n") + 150_000 * b"1\n"),
        413,
    ),
    "blank and broken lines in turn": (
        "/addplot",
        points_file("narrow", lambda: b"a,b,c\n" + 300 * b"1,2,3\n" + 100_000 * b"\n1,2\n"),
        200,
    ),
    "distinct numbers with signs": (
        "/datasets",
        upload(lambda: b"a\n" + b"".join(b"$%d\n" % n for n in range(130_000))),
        201,
    ),
    "a record, then blank lines": (
        "/datasets",
        upload(lambda: b'{"a":{}' + 900_000 * b"\n" + b"}"),
        201,
    ),
    "a workbook that is larger than it declares": (
        "/datasets/sheets",
        upload(lambda: lying_zip("xl/workbook.xml", 200)),
        422,
    ),
    "an array of text": ("/datasets", upload(lambda: npy(np.full((2, 100_000), "a"))), 201),
    "an array of 100,000 columns": (
        "/datasets",
        upload(lambda: npy(np.ones((9, 100_000), np.int8))),
        201,
    ),
    "one array named often": (
        "/basemap/import",
        upload(basemap_file_that_names_one_array_often),
        422,
    ),
    "near misses of the boundary": (
        "/datasets",
        form(lambda: _PART % b"file" + 80_000 * b"\r\n--boundar" + b"\r\n--boundary--\r\n"),
        404,
    ),
    "line ends before the form": ("/datasets", form(lambda: 450_000 * b"\r\n"), 422),
    "many parts": (
        "/datasets",
        form(lambda: b"".join(_PART % (b"%d" % n) + b"1\r\n" for n in range(14_000))),
        422,
    ),
    "long headers of parts": (
        "/datasets",
        form(
            lambda: b"".join(
                _PART % (b'%d"; %ba="' % (n, 900 * b"a=1;")) + b"1\r\n" for n in range(250)
            )
        ),
        422,
    ),
}
