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


@pytest.mark.parametrize("tail", ["lognormal", "exponential"])
def test_a_perfect_map_of_a_long_tail_buries_nothing(tail):
    for seed in range(10):
        rows = getattr(np.random.default_rng(seed), tail)(size=(600, 2))
        assert codes(rows, rows) == set()


def test_under_the_cosine_distance_sizes_and_paths_are_angles():
    def on_a_circle(angles):
        return np.c_[np.cos(angles), np.sin(angles)]

    rows = on_a_circle(LABELS / 2 + 0.03 * OFFSETS[:, 0])
    inputs = {"distance": "cosine", "labels": LABELS, "series": LABELS}
    assert codes(5 * rows, rows, **inputs) == set()
    assert drcore.score(rows, rows, **inputs).metrics["saw_tooth"] == pytest.approx(1)
    assert "cluster_crushed" in codes(rows, on_a_circle(LABELS / 2 + OFFSETS[:, 0] / 600), **inputs)


@pytest.mark.parametrize("n_rows", [10, 400])
def test_a_map_that_is_one_point(n_rows):
    assert codes(FLAT[:n_rows], 0 * FLAT[:n_rows]) >= {"cluster_crushed"}
    assert codes(0 * FLAT[:n_rows], 0 * FLAT[:n_rows]) == set()


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("factor", [0, 0.02])
def test_a_crushed_cluster_that_holds_most_rows_gets_the_blame(labelled, factor):
    small = np.arange(400) % 5 == 0
    rows = OFFSETS + 30 * small[:, None]
    drawn = rows * np.where(small, 1, factor)[:, None]
    findings = drcore.score(rows, drawn, labels=small if labelled else None).findings
    (finding,) = [finding for finding in findings if finding.code.startswith("cluster_")]
    assert finding.code == "cluster_crushed"
    assert not small[finding.rows].any()


def test_duplicates_that_are_drawn_as_a_cloud():
    rows = CENTRES[LABELS] + OFFSETS * (LABELS != 2)[:, None]
    assert "cluster_inflated" in codes(rows, FLAT, labels=LABELS)
    assert codes(rows, rows + 1e-9 * OFFSETS, labels=LABELS) == set()


def ring():
    """Four states, whose names do not sort in their order, and the bridges between them."""
    corners, along = CENTRES[[0, 1, 3, 2, 0]], (np.arange(200) + 0.5) / 50
    stones = np.transpose([np.interp(along, range(5), axis) for axis in corners.T])
    labels = np.r_[np.array(["start", "grow", "peak", "fade"])[LABELS], 200 * ["-1"]]
    return np.r_[corners[LABELS] + OFFSETS, stones], labels, np.r_[LABELS, along] / 4


def test_positions_put_the_states_in_order():
    rows, labels, position = ring()
    assert drcore.score(rows, rows, labels=labels, position=position).metrics["bridges_torn"] == 0


def test_a_gap_in_the_data_is_not_the_maps_fault():
    rows, labels, position = (np.delete(part, range(405, 445), axis=0) for part in ring())
    report = drcore.score(rows, rows, labels=labels, position=position)
    assert report.metrics["bridges_torn"] == 1
    assert report.faults == []


def test_findings_need_no_other_group():
    rows, labels, position = ring()
    drawn = np.r_[CENTRES[[0, 1, 3, 2]][LABELS] + OFFSETS[::-1], 0 * rows[400:]]
    inputs = {"labels": labels, "position": position, "series": np.r_[LABELS, 200 * [4]]}
    alone = drcore.score(rows, drawn, **inputs, groups=["findings"])
    assert alone.findings == drcore.score(rows, drawn, **inputs).findings
    assert "bridges_torn" in {finding.code for finding in alone.findings}
    assert set(alone.metrics) == {"near_band_percent", "near_band_fallback"}


@pytest.mark.parametrize("marks", [(False, True), (1, -1)], ids=["mask", "scikit-learn"])
def test_outliers_marked_in_another_way_are_refused(marks):
    with pytest.raises(drcore.InputError, match="expected -1 for the bulk"):
        drcore.score(FLAT, FLAT, outlier_kind=np.where(np.arange(400) < 5, *marks[::-1]))
