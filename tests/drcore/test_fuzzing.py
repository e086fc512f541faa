"""Damaged files give drmap's own errors, or work. FUZZ_SECONDS makes each test run for longer."""

import io
import json
import os
import random
import time
from contextlib import suppress
from itertools import count

import numpy as np

import drcore
from drcore.preprocessing.pipeline import PreprocessedData
from drcore.preprocessing.preview import preview
from tests.support.forms import FRAME, NAMELESS, SAME

PIECES = [
    b",",
    b";",
    b"\t",
    b'"',
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"#",
    b"-",
    b"1e999",
    b"nan",
    b"[",
    b"{",
    b" ",
    b".",
]
VALUES = [None, -1, 0, 10**30, 1e308, "", "x", [], {}, [[]], True, {"$array": "0"}, {"9": ["a"]}]


def rounds(least):
    deadline = time.monotonic() + float(os.environ.get("FUZZ_SECONDS", 0))
    for number in count():
        if number >= least and time.monotonic() > deadline:
            return print(number, "rounds")
        yield random.Random(number)


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 6)):
        start = rng.randrange(min(len(content), rng.choice([60, 10**9])) + 1)
        piece = rng.choice(
            [b"", rng.choice(PIECES), rng.randbytes(1), content[: rng.randrange(40)]]
        )
        content[
            start : start
            + rng.choice([0, len(piece), rng.randrange(200), 10**9 * (rng.random() < 0.2)])
        ] = piece
    return bytes(content)


def test_a_damaged_table():
    files, read = [content for content, _ in (*SAME.values(), *NAMELESS.values())], 0
    for rng in rounds(600):
        with suppress(drcore.InputError):
            preview(table := drcore.read_table(damaged(rng.choice(files), rng)))
            assert np.isfinite(PreprocessedData.fit(table, "auto").transformed()).all()
            read += 1
    assert read > 20


def test_a_damaged_basemap():
    drcore.Basemap.fit(FRAME, method="pca").save(file := io.BytesIO())
    whole, opened = dict(np.load(io.BytesIO(file.getvalue()))), 0
    for rng in rounds(600):
        arrays, name = dict(whole), rng.choice([*whole, *20 * ["document"]])
        if name == "document":
            node = document = json.loads(whole[name].tobytes())
            while True:
                key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
                if not isinstance(node[key], dict | list) or not node[key] or rng.random() < 0.15:
                    break
                node = node[key]
            node[key] = rng.choice(VALUES)
            arrays[name] = np.frombuffer(json.dumps(document).encode(), np.uint8)
        elif arrays[name].size:
            arrays[name] = arrays[name].copy()
            arrays[name].flat[rng.randrange(arrays[name].size)] = rng.choice([-1, 0, 7, 2**30])
        np.savez(other := io.BytesIO(), **arrays)
        content = damaged(other.getvalue(), rng) if rng.random() < 0.1 else other.getvalue()
        with suppress(drcore.InputError), np.errstate(all="ignore"):
            basemap = drcore.Basemap.load(io.BytesIO(content))
            assert len(basemap.addplot(FRAME, stream=drcore.Stream())) == len(FRAME)
            opened += len(basemap.table.row(0)) > 0 and len(basemap.notes) > 0
    assert opened > 20
