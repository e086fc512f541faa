import numpy as np
import pytest

import drcore
from drcore.methods.registry import METHODS
from drmap import Client, ServiceError
from tests.support.data import blobs
from tests.support.methods import VARIANTS, require
from tests.support.processes import Process, Service, wait_for

ROWS, _ = blobs(90)


def available(client):
    return {method.name for method in client.methods() if method.available}


def test_a_map_does_not_depend_on_what_its_worker_ran_before(tmp_path, toorpia_configured):
    for name in METHODS:
        require(name)
    with Service(tmp_path, workers=1) as service, Client(service.url) as client:
        assert available(client) == set(METHODS)

        def fit(variant):
            method, params = VARIANTS[variant]
            return client.fit_basemap(ROWS, method=method, params=params, seed=3)

        forward = {variant: fit(variant) for variant in VARIANTS}
        for variant, (method, params) in reversed(VARIANTS.items()):
            assert fit(variant).coordinates == forward[variant].coordinates, variant
            here = drcore.embed(ROWS, method, params=params, seed=3)
            assert np.array_equal(here, forward[variant].coordinates), variant
            assert client.addplot(forward[variant].id, [[40.0] * 8])[0].anomaly


def test_availability_is_what_the_workers_have(tmp_path):
    require("pcc")
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['pcc'] = None")
    bare = Service(tmp_path / "data", workers=1, PYTHONPATH=str(tmp_path))
    with bare, Client(bare.url) as client:
        assert not {"pcc", "toorpia"} & available(client)
        with pytest.raises(ServiceError, match=r'pip install "drmap\[torch\]"') as caught:
            client.fit_basemap(ROWS, method="pcc")
        assert caught.value.code == "method_unavailable"
        with Process("drmap", "worker", "--workers=1", DRMAP_REDIS_URL=bare.redis_url):
            wait_for(lambda: "pcc" in available(client))
            for _ in range(3):
                assert client.fit_basemap(ROWS, method="pcc", params={"epochs": 5}).method == "pcc"


def test_synthetic_sets_are_ready_to_use(client):
    made = client.generate("addplot", n_rows=200, n_columns=100)
    basemap = client.fit_basemap(made["data"], labels=made["labels"], method="pca")
    results = client.addplot(basemap.id, made["added"])[:10]
    assert [result.source.label for result in results] == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    with pytest.raises(ServiceError, match="expected one of density"):
        client.generate("moons")
