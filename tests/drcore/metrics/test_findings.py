import numpy as np
import pytest

import drcore
from drcore import synthetic

CENTRES = np.array([[0, 0], [30, 0], [0, 30], [30, 30.0]])
LABELS = np.arange(400) % 4
OFFSETS = np.random.default_rng(0).normal(size=(400, 2))
FLAT = CENTRES[LABELS] + OFFSETS


def codes(data, embedding, **inputs):
    found = {finding.code for finding in drcore.score(data, embedding, **inputs).findings}
    return found - {"near_band_fallback"}


@pytest.mark.parametrize("labels", [None, LABELS], ids=["found", "labelled"])
@pytest.mark.parametrize(("factor", "code"), [(0.1, "cluster_crushed"), (5, "cluster_inflated")])
def test_a_cluster_of_the_wrong_size(labels, factor, code):
    embedding = CENTRES[LABELS] + OFFSETS * np.where(LABELS == 2, factor, 1)[:, None]
    findings = drcore.score(FLAT, embedding, labels=labels).findings
    (finding,) = [finding for finding in findings if finding.code.startswith("cluster")]
    assert finding.code == code
    assert set(LABELS[finding.rows]) == {2}


def test_a_scrambled_near_band():
    assert codes(FLAT, CENTRES[LABELS] + OFFSETS[::-1]) == {"near_band_scrambled"}


def test_a_fallback_is_reported_only_when_it_happens():
    assert [f.code for f in drcore.score(OFFSETS, OFFSETS).findings] == ["near_band_fallback"]
    assert drcore.score(FLAT, FLAT).findings == []


@pytest.mark.parametrize(
    ("name", "part", "code"),
    [
        ("outliers", "outlier_kind", "outliers_buried"),
        ("populations", "population", "minority_misplaced"),
    ],
)
def test_tsne_hides_rare_rows(name, part, code):
    made = synthetic.generate(name)
    embedding = drcore.embed(made.data, "tsne")
    assert code in codes(made.data, embedding)
    assert code in codes(made.data, embedding, **{part: made.parts()[part]})


def test_tsne_tears_bridges():
    made = synthetic.transition()
    embedding = drcore.embed(made.data, "tsne")
    assert "bridges_torn" in codes(made.data, embedding, labels=made.labels, position=made.position)


def test_smoothing_erases_the_saw_tooth():
    made = synthetic.random_walk(n_series=1, n_steps=300, n_columns=2)
    smooth = np.transpose([np.convolve(c, np.ones(15) / 15, "same") for c in made.data.T])
    assert "saw_tooth_erased" in codes(made.data, smooth, series=made.series)


@pytest.mark.parametrize("name", ["density", "clusters", "transition", "outliers", "populations"])
def test_a_faithful_map_of_noisy_data_gets_no_warning(name):
    made = synthetic.generate(name)
    # Here noise decides the order of close pairs, and only the truth can show that it is noise.
    allowed = {"near_band_scrambled"} if name in ("density", "clusters") else set()
    assert codes(made.data, made.truth) <= allowed
    assert codes(embedding=made.truth, **made.parts()) == set()


def test_a_perfect_map_of_heavy_tails_and_walks_gets_no_warning():
    rows = np.random.default_rng(0).standard_t(1.5, (800, 2))
    assert codes(rows, 3 * rows[:, ::-1], series=np.arange(800) % 2) == set()
