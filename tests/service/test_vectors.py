import io
import secrets

import numpy as np
import pandas as pd
import pytest

import drcore
from drmap import ServiceError
from tests.support.texts import LENGTH, NORMAL, STRANGE, USUAL, traffic

POINTS = pd.concat([USUAL[::20], STRANGE[:3]], ignore_index=True)


@pytest.fixture
def basemap_id(client):
    return client.fit_basemap(NORMAL, method="pca").id


def test_vectors_travel_in_every_form_and_are_quoted_in_the_history(client, http, basemap_id):
    expected = drcore.Basemap.fit(NORMAL, method="pca").addplot(POINTS)
    assert client.addplot(basemap_id, POINTS) == expected
    assert [record.result for record in client.history(basemap_id)] == expected
    assert client.addplot(basemap_id, POINTS.to_parquet()) == expected
    assert client.addplot(basemap_id, client.upload(POINTS).id) == expected
    assert client.addplot(basemap_id, POINTS[:1]) == expected[:1]
    history = pd.read_csv(io.BytesIO(http.get(f"/basemap/{basemap_id}/addplots.csv").content))
    assert history.text[0] == POINTS.text[0]
    assert history.nearest_text[0] == expected[0].neighbours[0].text
    assert client.drift(basemap_id, pd.concat([USUAL, STRANGE])).groups[0].texts


def test_a_monitor_keeps_its_vectors_and_can_be_taught_a_topic(client, basemap_id, request):
    name = secrets.token_hex(4)
    client.put_monitor(name, basemap_id)
    request.addfinalizer(lambda: client.delete_monitor(name))
    points = pd.concat([USUAL.sample(60, random_state=0), STRANGE])
    results = client.send(name, points, ids=list(points.id))
    assert [record.result for record in client.monitor_history(name)] == results
    with pytest.raises(ServiceError, match="already names a different point"):
        client.send(name, USUAL[:1].assign(text=points.text.iloc[0]), ids=[points.id.iloc[0]])
    client.teach(name, [next(client.incidents(monitor=name)).id])
    again = client.send(name, traffic(20, [6], seed=9))
    assert sum(result.anomaly for result in again) < 5
    assert "volcano" in again[0].neighbours[0].text


def test_a_region_has_its_words_and_gives_its_vectors_whole(http, client, basemap_id):
    x, y = np.array(client.basemap(basemap_id).coordinates)[:60].T
    low, high = (x.min() - 1e-6, y.min() - 1e-6), (x.max() + 1e-6, y.max() + 1e-6)
    region = {"region": [low, (low[0], high[1]), high, (high[0], low[1])]}
    first = http.post(f"/basemap/{basemap_id}/contrast", json=region).json()["columns"][0]
    assert (first["column"], first["level"]) == ("text", "refund")
    rows = drcore.read_table(http.post(f"/basemap/{basemap_id}/rows.csv", json=region).content)
    assert (rows.lists[2][:LENGTH] == NORMAL.embedding[0]).all()
