from dataclasses import asdict

import numpy as np
import pytest

import drcore
from drcore import synthetic
from tests.support.data import FIVE_SETS, blobs, npy, published_arrays, published_figures

ROWS, _ = blobs(60)
EMBEDDING = ROWS[:, :2]


def test_json_files_and_datasets_give_the_librarys_report(http):
    csv = "\n".join(",".join(map(repr, row)) for row in ROWS.tolist()).encode()
    dataset = http.post("/datasets", files={"file": csv}).json()["id"]
    replies = [
        http.post("/score", json={"data": ROWS.tolist(), "embedding": EMBEDDING.tolist()}),
        http.post("/score", json={"data": dataset, "embedding": EMBEDDING.tolist()}),
        http.post("/score", files={"data": csv, "embedding": npy(EMBEDDING)}),
        http.post("/score", data={"data": dataset}, files={"embedding": npy(EMBEDDING)}),
    ]
    assert [reply.json() for reply in replies] == 4 * [asdict(drcore.score(ROWS, EMBEDDING))]


@pytest.mark.parametrize("name", FIVE_SETS)
def test_the_published_figures_come_back(client, name):
    arrays, published = published_arrays(name), published_figures(name, "toorPIA")
    metrics = client.score(arrays["data"], arrays["toorpia"]).metrics
    for metric in ("shepard_full", "shepard_near", "near_band_percent", "stress_full"):
        assert metrics[metric] == pytest.approx(published[metric], abs=1e-5)


def test_every_input_and_option_crosses_the_wire(client):
    made = synthetic.transition(n_rows=300, n_columns=20)
    inputs = {k: v for k, v in made.parts().items() if k != "data"} | {
        "series": np.array(["a", "b"])[np.arange(300) % 2],
        "population": np.arange(300) < 30,
        "outlier_kind": np.r_[0, 0, np.full(298, -1)],
    }
    inputs |= {"bands": [2.5], "k": [7], "plots": True, "distance": "cosine"}
    report = client.score(made.data, made.truth[:, :3], **inputs)
    assert report == drcore.score(made.data, made.truth[:, :3], **inputs)
    assert {"shepard_p2.5", "recall_k7", "saw_tooth", "bridges_torn"} <= report.metrics.keys()


def test_a_dataset_scored_again_follows_the_new_embedding_and_options(client):
    dataset = client.upload(ROWS).id
    for columns, k in 2 * [([0, 1], [5]), ([2, 3], [5]), ([2, 3], [9])]:
        expected = drcore.score(ROWS, ROWS[:, columns], k=k)
        assert client.score(dataset, ROWS[:, columns], k=k) == expected
