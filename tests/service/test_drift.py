import numpy as np
import pytest

import drcore
from drmap import ServiceError
from tests.support.fleet import NORMAL
from tests.support.streams import COLUMNS, machine


def test_the_service_tests_a_batch_as_the_library_does_and_records_nothing(
    client, http, new_monitor
):
    basemap_id = client.fit_basemap(NORMAL, method="pca", columns=COLUMNS).id
    points = machine(100, seed=5) + np.array([0, 0, 9, 0])
    expected = drcore.Basemap.fit(NORMAL, method="pca", columns=COLUMNS).drift(points)
    assert expected.drifted
    assert client.drift(basemap_id, points) == expected
    assert list(client.history(basemap_id)) == []
    reply = http.post("/drift", json={"monitor": new_monitor(), "points": points.tolist()})
    assert reply.json()["summary"] == expected.summary
    with pytest.raises(ServiceError, match="expected 4 columns"):
        client.drift(basemap_id, points[:, :3])
