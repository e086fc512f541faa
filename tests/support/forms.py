"""One small table, saved as people save it, and files that must be refused."""

import gzip
import io
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd

from drcore.tables.writing import zip_bytes
from tests.support.data import npy

_rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "time": pd.date_range("2026-03-09 22:00", periods=40, freq="3h"),
        "batch": [f"B-{n:03}" for n in range(40)],
        "mode": 10 * ["idle", "run", "run", "wäsche"],
        "flow °/h": _rng.normal(12_000, 900, 40).round(2),
        "level": _rng.normal(0, 1, 40),
        "count": _rng.integers(0, 90, 40),
    }
)
FRAME.loc[[0, 17], "level"] = np.nan
ROLES = dict(zip(FRAME, ["time", "id", "category", *3 * ["number"]], strict=True))
NUMBERS = FRAME.iloc[:, 3:].to_numpy(float)


def csv(frame=FRAME, index=False, **options):
    return frame.to_csv(index=index, **options)


def spelled(spell, **options):
    return csv(FRAME.assign(**{"flow °/h": FRAME["flow °/h"].map(spell)}), **options)


def with_cells(column, cells):
    frame = FRAME.astype(object)
    for row, cell in cells.items():
        frame.iloc[row, column] = cell
    return csv(frame)


def delta_parquet():
    texts = {"batch": "DELTA_BYTE_ARRAY", "mode": "DELTA_LENGTH_BYTE_ARRAY"}
    return FRAME.to_parquet(use_dictionary=False, column_encoding=texts)


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def with_line(text, number, line):
    lines = text.splitlines()
    return "\n".join([*lines[:number], line, *lines[number:]])


def lying_zip(name, megabytes):
    """Its member declares 100 bytes."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open(name, "w") as member:
            member.writelines(megabytes * [bytes(10**6)])
        archive.getinfo(name).file_size = 100
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


_CELLS = [list(FRAME), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]
_RECORDS = [dict(zip(FRAME, row, strict=True)) for row in _CELLS[1:]]
_GERMAN = {"sep": ";", "decimal": ","}
_SWAP = str.maketrans(",.", ".,")

# Each is a file, or a file and the options that it needs.
_SAME = {
    "clean": csv(),
    "tabs": csv(sep="\t"),
    "bars": csv(sep="|"),
    "gzip": gzip.compress(csv(sep="\t").encode()),
    "decimal commas": csv(**_GERMAN),
    "quoted decimal commas": csv(decimal=","),
    "Excel's hint": "sep=;\n" + csv(**_GERMAN),
    "thousands": spelled("{:,}".format),
    "thousands with points": spelled(lambda n: f"{n:,}".translate(_SWAP), **_GERMAN),
    "thousands with spaces": spelled(lambda n: f"{n:_}".replace("_", "\u202f")),
    "currency": spelled("${:,}".format),
    "units in the cells": spelled("{} l".format),
    "long units": spelled("{} Nm3/h".format),
    "units and decimal commas": spelled(lambda n: f"{n}°C".translate(_SWAP), **_GERMAN),
    "guarded minus signs": csv(quoting=1).replace(',"-', ",\"'-"),
    "status words": with_cells(4, {0: "I/O Timeout", 17: "BAD"}),
    "a logger's four header lines": '"TOA5","North","CR6","412","Std","prog","77","T1"\n'
    + with_line(csv(), 1, "TS,RN,,Volts,mm,\n,,Smp,Avg,Avg,Tot"),
    "settings, and a column of remarks that rows leave off": "Rig\t\nRate\t1\n**End**\t\n\t\n"
    + "Scale\t1\t1\t1\t1\t1\nKind\tT\tT\tT\tT\tT\n**End**\t\t\t\t\t\n"
    + csv(sep="\t").replace("count", "count\tComment"),
    "a cut-off last line": csv() + "2026-03-14 22:00:00,B-040,id",
    "a fenced block": f"```csv\n{csv()}```\n",
    "several files": zip_bytes([("a", csv(FRAME[:9]).encode()), ("b", FRAME[9:].to_parquet())]),
    "Parquet with delta encodings": delta_parquet(),
    "JSON by index": json.dumps(dict(enumerate(_RECORDS)), default=str),
    "JSON in UTF-16": (json.dumps(_RECORDS, default=str).encode("utf-16"), {"encoding": "utf-16"}),
    "nested JSON lines, cut off": "".join(
        json.dumps({"time": str(r["time"]), "values": {k: r[k] for k in [*r][1:]}}) + "\n"
        for r in _RECORDS
    )
    + '{"time": "2026-03',
    "BOM and CRLF": csv(lineterminator="\r\n").encode("utf-8-sig"),
    "CR": csv(lineterminator="\r"),
    "UTF-16": (csv(sep="\t").encode("utf-16"), {"encoding": "utf-16"}),
    "Windows-1252": (csv(**_GERMAN).encode("cp1252"), {"encoding": "cp1252"}),
    "another encoding": (csv().encode("cp850"), {"encoding": "cp850"}),
    "titles": "Pump 7, north hall\nExported,2026\n\n" + csv(),
    "padded titles": "Pump 7;;;;;\nRate;100;;;;\n;;;;;\n" + csv(**_GERMAN),
    "units": with_line(csv(), 1, ",,,m³/h,[m],"),
    "no units": with_line(csv(), 1, ",,,-,-,-"),
    "empty rows": with_line(with_line(csv(), 9, ",,,,,"), 5, "") + "\n\n  \n,,,,,\n",
    "comments": "# made by hand\n" + with_line(csv(), 7, "# restart") + "\nEnd of report\n",
    "totals": csv() + "Total,,,480000,0,1800\nStd Dev,,,1,1,1\n",
    "two files joined": with_line(csv(), 20, csv().splitlines()[0]),
    "trailing separator": each_line(csv(), lambda line: line + ","),
    "trailing separator on data": each_line(csv(), lambda s: s + "," * s[0].isdigit()),
    "leading separator": each_line(csv(), lambda line: "," + line),
    "index": csv(index=True),
    "index without a header cell": csv(index=True, index_label=False),
    "padded": csv().replace(",", " ,  "),
    "all quoted": csv(quoting=1),
    "quoted and padded": csv(quoting=1).replace('","', '", "'),
    **{f"missing as {w}": csv(na_rep=w) for w in ("NA", "n/a", "NaN", "null", "-", "#N/A", "?")},
    "own missing": (csv(na_rep="BAD INPUT"), {"missing": ["Bad Input"]}),
    "sentinel": (csv(na_rep="-9999.00"), {"missing": ["-9999"]}),
    **{
        f"dates as {form}": csv(date_format=form)
        for form in (
            "%d.%m.%Y %H:%M",
            "%m/%d/%y %I:%M %p",
            "%d-%b-%Y %H:%M",
            "%Y%m%dT%H%M%SZ",
            "%s",
        )
    },
    "Parquet": FRAME.to_parquet(),
    "Parquet with a time index": FRAME.set_index("time").to_parquet(),
    "xlsx": workbook(data=_CELLS),
    "xlsx with a title and notes": workbook(notes=[["Read me"]], data=[["Pump 7"], [], *_CELLS]),
    "xlsx, decimal=,": (workbook(data=_CELLS), {"decimal": ","}),
    "xlsx with two tables": (workbook(a=[[1, 2]], b=_CELLS), {"sheet": "b"}),
    "JSON records": json.dumps(_RECORDS, default=str),
    "JSON columns": json.dumps({k: [r[k] for r in _RECORDS] for k in FRAME}, default=str),
    "JSON lines": "\n".join(json.dumps(record, default=str) for record in _RECORDS),
}

_BARE = pd.DataFrame(NUMBERS)
_NAMELESS = {
    "npy": npy(NUMBERS),
    "npy by columns": npy(np.asfortranarray(NUMBERS)),
    "no header": csv(_BARE, header=False),
    "no header, decimal commas": csv(_BARE, header=False, **_GERMAN),
    "no header, a title": "Pump 7\n" + csv(_BARE, header=False),
    "spaces": csv(_BARE, header=False, sep=" ", na_rep="nan").replace(" ", "   "),
    "column numbers": csv(_BARE),
    "column numbers and an index": csv(_BARE, index=True),
    "JSON rows": json.dumps([row[3:] for row in _CELLS[1:]]),
}

_REFUSED = {
    "empty": ("", "empty"),
    "only a header": ("a,b\n", "no rows follow"),
    "a short row": (with_line(csv(), 5, "2026-03-09,B-1,run,7"), "line 6 has 4 values"),
    "a long last row": (csv() + "2026-03-09,B-1,run,7,1,2,3\n", "line 42 has 7 values"),
    "a stray word": (
        with_line(with_line(csv(), 3, ""), 9, "2026-03-09,B-1,run,oops,1,2"),
        "line 10, column 'flow °/h' is 'oops'.*`missing`",
    ),
    "a stray word in the first row": ("oops,2,3\n4,5,7\n1,1,2\n9,1,5", "header=1 or header=0"),
    "a stray decimal comma": ('a,b\n1.5,2\n"2,5",3\n0.5,4\n', "line 3, column 'a' is '2,5'"),
    "mixed units": (
        spelled(lambda n: f"{n} W" if n < 12_500 else f"{n / 1000} kW"),
        "'flow °/h' mixes the units 'W', 'kW'",
    ),
    "several stray words": (
        with_cells(5, {3: "Stuck", 9: "E42", 30: "Stuck", 31: "oops"}),
        "column 'count' has the words 'Stuck', 'E42', 'oops'",
    ),
    "numbers with a mark": (spelled("{}*".format), "line 2, column 'flow °/h'"),
    "Windows-1252": (csv().encode("cp1252"), "line 1 is not text in UTF-8.*`encoding`.*cp1252"),
    "Shift-JIS": ("流量,温度\n1,2\n".encode("cp932"), "`encoding`.*cp932"),
    "UTF-16": (csv().encode("utf-16"), "`encoding`.*utf-16"),
    "one stray byte": (csv().encode().replace(b"B-007", b"B\xff007"), "line 9 is not text"),
    "a formula without its value": (
        workbook(a=[["a", "b"], [1, "=A2*2"]]),
        "cell B2 has a formula",
    ),
    "named rows or columns": ('{"a": {"x": 1, "y": 2}, "b": {"x": 3, "y": 4}}', "columns or rows"),
    "a long table": (csv(FRAME.melt("time", ["level", "count"])), "pivot='variable'"),
    "mostly below a limit": ("a,b\n" + 9 * "1.5,<0.1\n" + "2.5,0.4\n", "column 'b' is '<0.1'"),
    "wavelengths or data": ("254,280,600\n" + 5 * "0.5,0.25,0.35\n", "header=1 or header=0"),
    "a first row of words": (
        "t,v,v,v\nS,Err,Err,Off\n" + 8 * "S,1.5,2.5,3\n",
        "line 2, column 'v'",
    ),
    "infinity": ("a,b\n1,2\ninf,3\n4,1\n", "line 3, column 'a' is 'inf'"),
    "doubtful commas": ('a,b\n"1,234",2\n"5,678",3\n', "'1,234'.*decimal="),
    "doubtful points": ("a;b\n1.234;2\n5.678;3\n", "'1.234'.*decimal="),
    "column numbers or data": ("0,1\n5,6\n7,2\n", "header=1 or header=0"),
    "an open quotation": (with_line(csv(), 5, '2026-03-09,B-1,"run,7,1,2'), "line 6"),
    "UTF-16 without its mark": ("a,b\n1,2\n".encode("utf-16-le"), "encoding=utf-16-le"),
    "two tables": (workbook(a=[[1, 2]], b=_CELLS), "'a', 'b'.*`sheet`"),
    "old Excel": (b"\xd0\xcf\x11\xe0", "save it as xlsx"),
    "a cut npy": (npy(NUMBERS)[:-8], "not a whole .npy"),
    "a pickle in an npy": (npy(np.array([[{}]])), "not a whole .npy"),
    "a cut gzip": (gzip.compress(csv().encode())[:-20], "not a whole gzip"),
    "a cut Parquet": (FRAME.to_parquet()[:-20], "not a whole Parquet"),
    "a cut xlsx": (workbook(a=_CELLS)[:-200], "not a whole xlsx"),
    "cut JSON": ("[[1, 2], [3", "not valid JSON"),
}


def _as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def _with_options(forms):
    pairs = {name: form if isinstance(form, tuple) else (form, {}) for name, form in forms.items()}
    return {name: (_as_bytes(content), more) for name, (content, more) in pairs.items()}


SAME, NAMELESS, REFUSED = map(_with_options, (_SAME, _NAMELESS, _REFUSED))
