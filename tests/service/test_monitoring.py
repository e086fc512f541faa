import numpy as np
import pandas as pd
import pytest

import drcore
from drmap import Client, ServiceError
from tests.support.data import blobs, published_arrays
from tests.support.processes import Server

ROWS, LABELS = blobs(150)


@pytest.fixture
def basemap(client):
    return client.fit_basemap(ROWS, method="pca")


def test_the_service_answers_as_the_library_does(client):
    frame = pd.DataFrame(blobs(300)[0], columns=list("abcdefgh"))
    labels = np.array(["idle", "run", "wash"])[blobs(300)[1]]
    remote, local = (
        client.fit_basemap(frame, labels=labels),
        drcore.Basemap.fit(frame, labels=labels),
    )
    assert np.array_equal(remote.coordinates, local.coordinates)
    assert client.basemap(remote.id) == remote
    points = 1.3 * frame.iloc[:5, ::-1]
    assert client.addplot(remote.id, points) == local.addplot(points)


def test_one_multipart_call_fits_a_basemap(http):
    files = {"data": b"flow,heat\n1,2.5\n2,3\n3,5\n4,5.5\n", "labels": b"mode\na\na\nb\nb\n"}
    reply = http.post("/basemap", files=files, data={"name": "[1]", "seed": "3", "params": "{}"})
    assert reply.status_code == 201
    wanted = {"name": "[1]", "seed": 3, "columns": ["flow", "heat"], "clusters": [0, 0, 1, 1]}
    assert wanted.items() <= reply.json().items()


def test_a_large_batch_on_the_worker_equals_single_points_at_the_gateway(client, basemap):
    points = blobs(2500, seed=1)[0]
    results = client.addplot(basemap.id, points)
    assert [record.result for record in client.history(basemap.id)] == results
    assert [client.addplot(basemap.id, [point])[0] for point in points[::500]] == results[::500]


def test_a_point_can_stay_out_of_the_history(client, basemap):
    client.addplot(basemap.id, ROWS[:1], record=False)
    assert client.addplot(basemap.id, []) == []
    assert list(client.history(basemap.id)) == []


def test_rows_come_in_pages(http, basemap):
    first = http.get(f"/basemap/{basemap.id}/rows").json()
    second = http.get(f"/basemap/{basemap.id}/rows", params={"after": first["next"]}).json()
    assert len(first["items"]) == 100
    assert second["next"] is None
    assert [row["values"] for row in first["items"] + second["items"]] == ROWS.tolist()


def test_lists_come_newest_first_in_pages(http, client):
    ids = [client.upload(ROWS).id for _ in range(3)]
    first = http.get("/datasets", params={"limit": 2}).json()
    second = http.get("/datasets", params={"limit": 1, "after": first["next"]}).json()
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]


def test_a_basemap_outlives_its_dataset(client):
    dataset = client.upload(ROWS)
    basemap = client.fit_basemap(dataset.id, method="pca")
    client.delete_dataset(dataset.id)
    assert dataset not in client.datasets()
    assert [row.values for row in client.rows(basemap.id)] == ROWS.tolist()


def test_a_deletion_on_another_replica_is_honoured(service, client, redis, basemap):
    with Server("api", DRMAP_REDIS_URL=service.redis_url) as replica, Client(replica.url) as other:
        assert other.addplot(basemap.id, ROWS[:1]) == client.addplot(basemap.id, ROWS[:1])
        client.delete_basemap(basemap.id)
        with pytest.raises(ServiceError, match=basemap.id):
            other.addplot(basemap.id, ROWS[:1], record=False)
    assert redis.keys(f"*{basemap.id}*") == []


def test_the_published_anomalies_are_flagged_drawn_outside_and_attributed(client):
    arrays = published_arrays("addplot")
    basemap = client.fit_basemap(arrays["data"])
    results = [client.addplot(basemap.id, [point])[0] for point in arrays["added"]]
    coordinates, clusters = np.array(basemap.coordinates), np.array(basemap.clusters)
    edge = np.linalg.norm(coordinates - coordinates.mean(axis=0), axis=1).max()
    for result, source in zip(results[:10], arrays["added_source"], strict=False):
        assert result.anomaly
        assert np.linalg.norm([result.x, result.y] - coordinates.mean(axis=0)) > edge
        assert set(arrays["labels"][clusters == result.source.cluster]) == {source}
    assert sum(result.anomaly for result in results[10:]) <= 3
