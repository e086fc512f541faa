from dataclasses import replace

import pandas as pd
import pytest
from matplotlib.figure import Figure

import drcore
from drmap import ServiceError
from tests.support.cells import cells
from tests.support.data import blobs, npy
from tests.support.processes import wait_for

ROWS, LABELS = blobs(90)


def without_times(standing):
    return replace(standing, runs=[replace(run, seconds=None) for run in standing.runs])


def test_the_service_ranks_as_the_library_does(client, http, redis):
    methods = ["pca", {"method": "bandmap", "params": {"steps": 40}}, "toorpia"]
    options = {"seeds": [4, 5], "labels": LABELS, "embeddings": {"my.map": ROWS[:, :2]}}
    reply, expected = (
        client.compare(ROWS, methods=methods, **options),
        drcore.compare(ROWS, methods, **options),
    )
    assert list(map(without_times, reply.ranking)) == list(map(without_times, expected.ranking))
    assert reply.recommendation == expected.recommendation
    assert "not available" in reply.ranking[-1].error
    assert "bandmap steps=40" in http.get(reply.url).text
    assert not [key for key in redis.keys("drmap:job:*") if redis.hget(key, "kind") == b"trial"]


def test_one_multipart_call_compares_files(http):
    files = [
        ("data", npy(ROWS)),
        *(("embeddings", (f"{n}.npy", npy(ROWS[:, k : k + 2]))) for k, n in enumerate("ab")),
    ]
    reply = http.post("/compare", files=files, data={"methods": "pca,isomap", "seeds": "2"}).json()
    assert {standing["method"] for standing in reply["ranking"]} == {"a", "b", "pca", "isomap"}
    assert http.post("/compare", files=files, data={"methods": "magic"}).status_code == 422
    assert (
        http.post(
            "/compare", json={"data": [[1, None], [2, 3], [4, 5]], "methods": ["pca"]}
        ).status_code
        == 422
    )


def test_runs_fan_out_and_a_cancelled_comparison_stops_them_all(http, client, redis):
    methods = '[{"method": "bandmap", "params": {"steps": 10000}}]'
    parts = {"files": {"data": npy(blobs(1500)[0])}, "data": {"methods": methods, "seeds": "5"}}
    job_id = http.post("/compare", **parts, headers={"Prefer": "respond-async"}).json()["id"]
    trials = [b"drmap:job:" + part for part in redis.hget(f"drmap:job:{job_id}", "parts").split()]
    wait_for(lambda: [redis.hget(key, "status") for key in trials].count(b"running") == 2)
    wait_for(lambda: client.job(job_id).progress > 0)
    assert http.get(f"/compare/{job_id}/report").status_code == 409
    client.cancel(job_id)
    assert client.job(job_id).status == "cancelled"
    assert redis.exists(*trials) == 0
    assert client.score(ROWS, ROWS).metrics["shepard_full"] == 1


def test_the_service_tries_a_grid_and_refuses_a_map_that_does_not_fit(client):
    reply = client.compare(ROWS, methods="bandmap", seeds=1, grid={"steps": [10, 20]})
    assert sorted(standing.params["steps"] for standing in reply.ranking) == [10, 20]
    assert len(reply.plot(Figure().subplots(1, 2))) == 2
    with pytest.raises(ServiceError, match="9 rows"):
        client.compare(ROWS, embeddings={"short": ROWS[:9, :2]})


def test_an_anndata_and_its_file_score_as_in_the_library(client, tmp_path):
    data = cells(ROWS, LABELS)
    data.write_h5ad(path := tmp_path / "cells.h5ad")
    for options in {}, {"matrix": "X_pca"}:
        options |= {"labels": "type", "per_row": True}
        expected = drcore.score(data, "X_umap", **options)
        for source in data, path:
            reply = client.score(source, "X_umap", **options)
            assert (reply.metrics, reply.rows) == (expected.metrics, expected.rows)
            assert reply.findings == expected.findings
    assert client.fit_basemap(path, embedding="X_umap", labels="type").labels[0] == "type 0"
    with pytest.raises(ServiceError, match="nothing called 'X_tsne'"):
        client.score(path, "X_tsne")


def test_a_shuffled_index_reaches_the_service(client):
    drawn = pd.DataFrame(ROWS).sample(frac=1, random_state=0)
    for embedding in drawn, client.upload(drawn.to_csv().encode()).id:
        assert client.score(ROWS, embedding).metrics["shepard_full"] == pytest.approx(1)


def test_labels_with_ids_reach_the_service(client, tmp_path):
    data = pd.DataFrame(ROWS, [f"cell {n}" for n in range(len(ROWS))])
    export = data[[0, 1]].assign(kind=LABELS).sample(frac=1, random_state=0)
    export["kind"].to_csv(path := tmp_path / "labels.csv")
    stored = client.upload(path).id
    for labels in export["kind"], path, stored, "kind":
        assert client.score(data, export, labels=labels).metrics["label_accuracy"] > 0.95
