import numpy as np
import pytest
from scipy.stats import special_ortho_group
from sklearn.datasets import load_digits, load_wine

import drcore
from tests.support import damage
from tests.support.data import published_arrays

NAMES = np.array(["ash", "beech", "cedar", "elm", "fir", "oak"])
LABELS = NAMES[np.arange(720) % 6]
CENTRES = 12 * np.array([[0, 0], [1, 0], [2, 0], [3, 0.5], [4, 1], [5, 2]])
NOISE = np.random.default_rng(0).normal(size=(720, 12))
XY = CENTRES[np.arange(720) % 6] + NOISE[:, :2]
DATA = np.c_[XY, NOISE[:, 2:] / 2]


def rng():
    return np.random.default_rng(1)


SPOILERS = {
    "cluster_split": lambda xy, labels: damage.torn(xy, labels, "cedar", rng()),
    "clusters_merged": lambda xy, labels: damage.merged(xy, labels, "ash", "elm"),
    "clusters_swapped": lambda xy, labels: damage.swapped(xy, labels, "beech", "fir"),
    "rows_misplaced": lambda xy, labels: damage.shuffled(xy, rng()),
}


def by_code(report):
    return {finding.code: finding for finding in report.findings}


@pytest.mark.parametrize("labels", [None, LABELS], ids=["found", "labelled"])
@pytest.mark.parametrize("code", SPOILERS)
def test_damage_is_a_fault_that_names_its_rows(code, labels):
    scorer = drcore.Scorer(DATA, labels=labels)
    spoiled, rows = SPOILERS[code](XY, LABELS)
    report = scorer.score(spoiled)
    finding = by_code(report)[code]
    assert finding.severity == "fault"
    assert np.isin(finding.rows, rows).mean() > 0.95
    assert np.isin(rows, finding.rows).mean() > 0.7
    assert report.verdict.startswith("This map misleads")
    if labels is not None and code != "rows_misplaced":
        assert set(finding.clusters) == set(LABELS[rows])
        assert all(name in finding.message for name in finding.clusters)
        assert {c.name for c in report.clusters if code in c.findings} == set(LABELS[rows])
    assert scorer.score(XY).findings == []


@pytest.mark.parametrize("code", SPOILERS)
def test_damage_is_found_where_scoring_samples(code):
    labels = np.tile(LABELS, 7)
    data = np.tile(DATA, (7, 1)) + rng().normal(size=(len(labels), 12))
    spoiled = SPOILERS[code](data[:, :2], labels)[0]
    report = drcore.score(data, spoiled, labels=labels, groups="findings", memory_gb=0)
    assert not report.exact
    assert by_code(report)[code].severity == "fault"


def test_a_cluster_that_is_sent_away_is_too_far_from_its_neighbour_and_too_close_to_another():
    spoiled = XY + (LABELS == "ash")[:, None] * [70, 26]
    found = by_code(drcore.score(DATA, spoiled, labels=LABELS))
    assert [sorted(pair) for pair in found["clusters_too_far"].pairs] == [["ash", "beech"]]
    assert [sorted(pair) for pair in found["clusters_too_close"].pairs] == [["ash", "oak"]]


def test_a_finding_names_every_cluster_and_its_rows_by_id():
    is_small = np.isin(LABELS, ["ash", "cedar", "oak"])[:, None]
    spoiled = XY - is_small * NOISE[:, :2] * 0.99
    records = [{"id": f"Tree-{n}", **dict(enumerate(row))} for n, row in enumerate(XY.tolist())]
    finding = by_code(drcore.score(records, spoiled, labels=LABELS))["cluster_crushed"]
    assert sorted(finding.clusters) == ["ash", "cedar", "oak"]
    assert all(name in finding.message for name in finding.clusters)
    assert finding.ids == [f"Tree-{n}" for n in np.flatnonzero(is_small)]
    assert finding.severity == "fault"


@pytest.mark.parametrize("seed", range(12))
def test_a_true_map_of_any_shape_gets_no_finding(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, rng.integers(1, 12), rng.integers(30, 900))
    shapes = rng.normal(size=(12, 2, 2)) * rng.lognormal(size=(12, 1, 1))
    offsets = (rng.normal(size=(len(labels), 1, 2)) @ shapes[labels])[:, 0]
    xy = rng.normal(size=(12, 2))[labels] * 4 * (seed % 4) + offsets
    data = np.c_[xy, 0 * xy] @ special_ortho_group.rvs(4, random_state=seed)
    for given in None, labels, rng.permutation(labels):
        report = drcore.score(data, 3 * xy[:, ::-1], labels=given)
        assert {finding.severity for finding in report.findings} <= {"note"}


def test_a_map_that_says_nothing_is_not_cleared():
    report = drcore.score(DATA, rng().permutation(XY))
    assert {"layout_scrambled", "rows_misplaced"} <= {fault.code for fault in report.faults}
    assert report.verdict.count("cannot be read") >= 3


@pytest.mark.parametrize("distance", ["euclidean", "precomputed"])
def test_the_verdict_sets_each_headline_against_pca(distance):
    data = np.c_[XY / 4, NOISE[:, 2:] * np.linspace(2, 0.5, 10)]
    given = np.linalg.norm(data[:, None] - data, axis=2) if distance == "precomputed" else data
    report = drcore.score(given, XY, distance=distance)
    pca = drcore.score(data, drcore.embed(data, "pca")).metrics
    assert report.pca == pytest.approx({name: pca[name] for name in report.pca}, abs=0.04)
    assert len(report.pca) == report.verdict.count("PCA's") == 3
    assert f"overall ρ is {report.metrics['shepard_full']:.2f}" in report.verdict


@pytest.mark.parametrize("labelled", [False, True])
def test_on_blood_cells_an_ordinary_umap_passes_and_a_false_one_fails(labelled):
    arrays = published_arrays("pbmc700", "maps")
    xy, labels = arrays["umap"], arrays["label_names"][arrays["y"]]
    scorer = drcore.Scorer(arrays["X"], labels=labels if labelled else None)
    assert scorer.score(xy).faults == []
    pair = "CD14+ Monocyte", "CD19+ B"
    half = damage.merged(xy, labels, *pair)[0]
    half[::2] = xy[::2]
    for spoiled in half, damage.swapped(xy, labels, *pair)[0]:
        named = [row for fault in scorer.score(spoiled).faults for row in fault.rows]
        assert np.isin(np.flatnonzero(labels == pair[0]), named).mean() > 0.8


def test_related_clusters_on_top_of_each_other_are_merged():
    # A third of one kind have the other's label, as cell types from a classifier may.
    labels = np.where((LABELS == "ash") & (np.arange(720) % 18 == 0), "beech", LABELS)
    spoiled = damage.merged(XY, LABELS, "ash", "beech")[0]
    scorer = drcore.Scorer(DATA, labels=labels)
    assert sorted(by_code(scorer.score(spoiled))["clusters_merged"].clusters) == ["ash", "beech"]
    assert scorer.score(XY).findings == []


@pytest.mark.parametrize("labelled", [False, True])
def test_any_cluster_that_is_drawn_as_a_dot_is_a_fault(labelled):
    data, digits = load_digits(return_X_y=True)
    xy = drcore.embed(data, params={"steps": 60})
    scorer = drcore.Scorer(data, labels=digits if labelled else None, groups="findings")
    for digit in 0, 3, 5, 7:
        spoiled = np.where((digits == digit)[:, None], xy[digits == digit].mean(axis=0), xy)
        assert "cluster_crushed" in {fault.code for fault in scorer.score(spoiled).faults}


def test_a_few_rows_neither_fail_a_good_map_nor_clear_a_random_one():
    wine = load_wine().data
    for seed in range(20):
        rows = np.random.default_rng(seed).permutation((wine - wine.mean(0)) / wine.std(0))[:24]
        assert drcore.score(rows, drcore.embed(rows, "pca")).faults == []
    verdict = drcore.score(rows, rng().random((24, 2))).verdict
    assert "Which rows are neighbours cannot be read" in verdict
