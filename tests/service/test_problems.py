import json

import pytest

from tests.support.data import blobs
from tests.support.processes import wait_for

ROWS = blobs(12, 3)[0].tolist()
NAN = [[1, 2, 3], [4, float("nan"), 6], [7, 8, 9]]


@pytest.fixture(scope="module")
def basemap_id(client, redis):
    wait_for(lambda: not redis.keys("drmap:queue*"))
    return client.fit_basemap(ROWS, method="pca").id


def lasting_keys(redis):
    return {key for key in redis.scan_iter("drmap:*", 10_000) if redis.ttl(key) == -1} - {
        b"drmap:unacked",
        b"drmap:unacked_index",
    }


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        (
            "/score",
            {"data": [[1, 2], [3], [4, 5]], "embedding": ROWS[:3]},
            422,
            "data: row 1 has 1 values",
        ),
        ("/score", {"data": ROWS, "embedding": ROWS[:5]}, 422, "5 rows, but data has 12"),
        ("/score", {"data": ROWS}, 422, "embedding: Field required"),
        ("/score", {"data": ROWS, "embedding": None}, 422, "embedding: Field required"),
        ("/score", {"data": "nope", "embedding": ROWS}, 404, "no dataset with the id 'nope'"),
        ("/score", {"data": ROWS[:2], "embedding": ROWS[:2]}, 422, "at least 3 rows"),
        ("/score", {"data": NAN, "embedding": ROWS[:3]}, 422, "row 1, column 1 is NaN"),
        ("/basemap", {"data": NAN, "preprocess": "none"}, 422, "row 1, column 1 is NaN"),
        ("/basemap", {"data": ROWS, "method": "magic"}, 422, "got 'magic'"),
        ("/basemap", {"data": ROWS, "params": {"speed": 1}}, 422, "no parameter 'speed'"),
        ("/basemap", {"data": ROWS, "labels": [1, 2]}, 422, "labels has 2 rows"),
        ("/basemap", {"data": ROWS, "columns": ["a"]}, 422, "3 columns, but 1 column names"),
        ("/basemap", {"data": ROWS, "embedding": ROWS}, 422, "embedding: expected 2 columns"),
        ("/basemap", {"data": ROWS, "false_alarm_rate": 5}, 422, "false_alarm_rate"),
        ("/basemap", {"data": ROWS, "nmae": "x"}, 422, "nmae"),
        ("/addplot", {"points": [[1, 2]]}, 422, "expected 3 columns"),
        ("/addplot", {"points": [[1, "x", 3]]}, 422, "points: row 0, column 1"),
        ("/addplot", {"points": ROWS, "basemap_id": "nope"}, 404, "no basemap with the id 'nope'"),
    ],
)
def test_bad_input_names_its_cause_and_stores_nothing(
    http, redis, basemap_id, path, body, status, cause
):
    before = lasting_keys(redis)
    content = json.dumps({"basemap_id": basemap_id} | body if path == "/addplot" else body)
    reply = http.post(path, content=content, headers={"Content-Type": "application/json"})
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.status_code == status
    assert reply.json()["status"] == status
    assert cause in reply.json()["detail"]
    assert lasting_keys(redis) == before


@pytest.mark.parametrize(
    ("method", "path", "options", "status", "cause"),
    [
        ("GET", "/jobs/nope", {}, 404, "no job"),
        ("DELETE", "/jobs/nope", {}, 404, "no job"),
        ("DELETE", "/basemap/nope", {}, 404, "no basemap"),
        ("GET", "/basemap/nope/addplots", {}, 404, "no basemap"),
        ("GET", "/nowhere", {}, 404, "/nowhere"),
        ("GET", "/score", {}, 405, "GET /score"),
        ("GET", "/basemap?limit=0", {}, 422, "limit"),
        ("POST", "/score", {"data": {"a": "b"}}, 415, "application/json"),
        ("POST", "/score", {"json": [1]}, 422, "JSON object"),
        ("POST", "/datasets", {"files": {"file": b"a,b\n1,2\n3\n4,5\n"}}, 422, "line 3"),
        ("POST", "/score", {"files": 2 * [("embedding", b"1,2")]}, 422, "twice"),
    ],
)
def test_every_failure_is_a_problem_document(http, method, path, options, status, cause):
    reply = http.request(method, path, **options)
    assert reply.status_code == status
    assert reply.headers["content-type"] == "application/problem+json"
    assert cause in reply.json()["detail"]
