import numpy as np
import pytest

import drcore
from tests.support.data import FIVE_SETS, published_arrays, published_figures
from tests.support.methods import VARIANTS, require


@pytest.mark.parametrize("name", FIVE_SETS)
@pytest.mark.parametrize("method", ["PCA", "Isomap"])
def test_deterministic_methods_give_the_published_figures(name, method):
    data = published_arrays(name)["data"]
    published = published_figures(name, method)
    metrics = drcore.score(data, drcore.embed(data, method.lower())).metrics
    for metric in ("shepard_full", "shepard_near"):
        assert metrics[metric] == pytest.approx(published[metric], abs=0.005)


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_basemap_flags_and_attributes_the_anomalies(variant, toorpia_configured):
    method, params = VARIANTS[variant]
    arrays = published_arrays("addplot")
    require(method)
    basemap = drcore.Basemap.fit(arrays["data"], method=method, params=params)
    results = basemap.addplot(arrays["added"][:10])
    labels = arrays["labels"]
    centroid = basemap.coordinates.mean(axis=0)
    homes = np.array([basemap.coordinates[labels == k].mean(axis=0) for k in range(5)]) - centroid
    headings = homes / np.linalg.norm(homes, axis=1, keepdims=True)
    for result, source in zip(results, arrays["added_source"], strict=False):
        assert result.anomaly
        assert set(labels[basemap.clusters == result.source.cluster]) == {source}
        assert (headings @ ([result.x, result.y] - centroid)).argmax() == source
