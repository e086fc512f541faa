from dataclasses import asdict

import pytest

import drcore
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
