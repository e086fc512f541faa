"""Each bomb goes to a gateway that is allowed little memory."""

import gzip
import io
import sys
import zipfile

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from tests.support.costly_bodies import BODIES, fit_basemaps
from tests.support.data import npy
from tests.support.forms import workbook
from tests.support.processes import Server, command_of, wait_for


def gzip_bomb():
    return 60 * gzip.compress(25_000_000 * b"0,")


def xlsx_bomb():
    with zipfile.ZipFile(
        file := io.BytesIO(workbook(a=[[1, 2]])), "a", zipfile.ZIP_DEFLATED
    ) as book:
        book.writestr("xl/filler.xml", bytes(140 << 20))
    return file.getvalue()


def sparse_xlsx():
    """Nearly all its cells are empty, and not in the file."""
    return workbook(a=[[1, *16_000 * [None], 2], *15_000 * [[1]]])


def parquet_bomb():
    column = pa.chunked_array(300 * [np.zeros(1_000_000, np.int8)])
    write_table(pa.table({"a": column}), file := io.BytesIO())
    return file.getvalue()


def lying_npy():
    return npy(np.zeros((2, 2))).replace(b"(2, 2), }" + 12 * b" ", b"(9999999, 9999999), }")


BOMBS = {
    "gzip": (gzip_bomb, 413, "unpacks to more than"),
    "xlsx": (xlsx_bomb, 413, "unpacks to more than"),
    "sparse xlsx": (sparse_xlsx, 413, "more than"),
    "Parquet": (parquet_bomb, 413, "more than 200,000,000 values"),
    "npy": (lying_npy, 422, "not a whole .npy"),
    "columns": (lambda: 3 * (150_000 * b"1.5," + b"1\n"), 413, "the limit is 100,000"),
    "sparse records": (
        lambda: b"[%b]" % b",".join(b'{"%d":1}' % n for n in range(20_000)),
        413,
        "values",
    ),
    "nesting": (lambda: 100_000 * b"[", 422, "recursion limit"),
}


@pytest.fixture(scope="module")
def capped(service):
    with Server("api", DRMAP_REDIS_URL=service.redis_url) as gateway:
        if sys.platform == "linux":  # The processes that it starts inherit the cap.
            process = psutil.Process(gateway.popen.pid)
            process.rlimit(psutil.RLIMIT_DATA, 2 * (process.memory_info().data + (600 << 20),))
        yield gateway


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_by_name(capped, name):
    make, status, cause = BOMBS[name]
    reply = httpx.post(
        f"{capped.url}/datasets", files={"file": make()}, trust_env=False, timeout=60
    )
    assert reply.status_code == status, reply.text
    assert cause in reply.json()["detail"]


@pytest.fixture(scope="module")
def basemap_ids(client):
    return fit_basemaps(client)


@pytest.mark.parametrize("name", BODIES)
def test_a_small_but_costly_body_is_answered_or_handed_to_a_worker(
    capped, client, basemap_ids, name
):
    path, make, expected = BODIES[name]
    with httpx.Client(headers={"Prefer": "respond-async"}, trust_env=False, timeout=120) as http:
        reply = http.post(capped.url + path, **make(basemap_ids))
    if expected < 400:
        assert reply.status_code in (expected, 202), reply.text[:500]
        return
    problem = reply.json()
    if reply.status_code == 202:
        problem = wait_for(lambda: client.job(reply.json()["id"]).error, 300).model_dump()
    assert problem.get("status", reply.status_code) == expected, problem
    assert "more memory" not in str(problem)
    assert len(str(problem)) < 2000


def test_a_file_that_a_worker_must_read_gives_the_same_table(client, http):
    text = b"when;flow;mode\n" + 250_000 * b"2026-01-01;1,500000000000000000000000000000000000;a\n"
    packed, plain = (http.post("/datasets", files={"file": f}) for f in (gzip.compress(text), text))
    assert packed.status_code == 201
    for field in "n_rows", "columns", "roles", "notes":
        assert packed.json()[field] == plain.json()[field]
    slow = {"Prefer": "respond-async"}
    assert (
        http.post("/datasets", files={"file": gzip.compress(text)}, headers=slow).status_code == 202
    )


def test_a_long_level_is_refused_in_its_place_and_not_repeated(client, basemap_ids):
    points = [{"a": 0, "mode": 100_000 * "x"}, {"a": 0, "mode": "run"}]
    refused, judged = client.addplot(basemap_ids["mixed"], points)
    assert "the limit is 1,000" in refused.error
    assert len(refused.error) < 300
    assert not judged.anomaly


def test_a_method_that_needs_all_pairs_refuses_before_it_starts(http):
    reply = http.post(
        "/basemap", files={"data": npy(np.zeros((10_001, 2)))}, data={"method": "isomap"}
    )
    assert reply.status_code == 413
    assert "bandmap" in reply.json()["detail"]


def test_workers_give_way_to_the_gateway(service):
    parts = {" ".join(command_of(part)[3:5]): part for part in service.family()}
    assert parts["drmap worker"].nice() > parts["drmap api"].nice()
