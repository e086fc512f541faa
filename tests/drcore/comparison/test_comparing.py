import os
from unittest.mock import patch

import numpy as np
import pytest
from scipy.stats import special_ortho_group

import drcore
from drcore import InputError, synthetic
from drcore.comparison.ranking import rank_by_composite
from drcore.comparison.results import ScoredRun
from drcore.comparison.runs import in_processes
from drcore.comparison.standings import stability
from drcore.metrics.report import ScoreReport
from drcore.reports.comparison import comparison_page, ranking_table
from tests.support.data import FIVE_SETS, blobs, published_arrays, published_figures


def scored_runs(**methods):
    names = "shepard_full", "shepard_near", "tight_cluster_compression"
    return [
        ScoredRun(
            name,
            seed,
            0,
            np.eye(3)[:, :2].tolist(),
            ScoreReport(3, True, dict(zip(names, run, strict=False)), {}, [], [], None),
        )
        for name, runs in methods.items()
        for seed, run in enumerate(runs)
    ]


def test_points_ties_and_flags():
    field = scored_runs(a=[(0.9, 0.1, 9)], b=[(0.8, 0.5, 6)], c=[(0.8, -0.1, 1)], d=[(0.1, 0.2, 1)])
    standings, _, recommendation = rank_by_composite([ScoredRun("e", error="broke"), *field])
    assert [(s.method, s.rank, s.composite, s.flags) for s in standings] == [
        ("b", 1, 9, []),
        ("a", 2, 8, ["crushed"]),
        ("c", 3, 6, ["negative_near"]),
        ("d", 3, 6, []),
        ("e", None, 0, []),
    ]
    assert recommendation == (
        "Use b: it is the best at near distances (ρ 0.50); a keeps overall distances better."
    )


def test_no_method_is_called_better_where_intervals_overlap():
    standings, _, recommendation = rank_by_composite(
        scored_runs(a=[(0.5, 0.9), (0.7, 0.9), (0.9, 0.9)], b=[(0.6, 0.1)])
    )
    assert standings[0].metrics["shepard_full"] == 0.7
    assert standings[0].seed == 1
    assert standings[0].intervals["shepard_full"] == [0.5, 0.9]
    assert "is level with b on overall distances" in recommendation


def test_stability_ignores_turning_scaling_and_moving():
    xy, other = blobs(50, 3)[0][:, :2], blobs(50, 3, seed=1)[0][:, :2]
    same = stability([xy, 7 * xy @ special_ortho_group.rvs(2, random_state=0) + 3, xy[:, ::-1]])
    assert same.dispersion == pytest.approx(0, abs=1e-9)
    assert same.disparity == pytest.approx(0, abs=1e-9)
    assert 0.01 < stability([xy, other]).disparity < 0.2


def test_a_ctrl_c_that_a_library_disguises_is_not_a_failure_of_its_method():
    def draw(*_):
        try:
            raise SystemError("returned a result with an exception set") from KeyboardInterrupt()
        except SystemError as inner:
            raise SystemError("returned a result with an exception set") from inner

    with patch("drcore.methods.pca.Pca.draw", draw), pytest.raises(KeyboardInterrupt):
        drcore.compare(blobs(30)[0], ["pca"])


def test_failures_spare_the_rest_and_text_stays_text_in_the_report():
    made = synthetic.outliers(n_rows=150, n_columns=20)
    name = r"<i>$\x$"
    own = {name: made.data[:, :2]}
    inputs = {"labels": made.labels, "outlier_kind": made.outlier_kind}
    report = drcore.compare(made.data, ["bandmap", "pca", "toorpia"], 2, embeddings=own, **inputs)
    by_name = {standing.method: standing for standing in report.ranking}
    assert list(by_name) == ["bandmap", "pca", name, "toorpia"]
    assert [len(standing.runs) for standing in report.ranking] == [2, 1, 1, 1]
    assert "not available" in by_name["toorpia"].error
    assert report.ranked_by[:3] == ["shepard_full", "shepard_near", "outlier_shepard"]
    html = comparison_page(report).html()
    assert "<i>" not in html
    assert "&lt;i&gt;" in html
    assert html.count("<img") == 4


@pytest.mark.parametrize(
    ("methods", "seeds", "message"),
    [
        (["magic"], 1, "got 'magic'"),
        (["pca", "pca"], 1, "twice"),
        ([], 1, "at least one"),
        (["tsne"], 999, "limit"),
    ],
)
def test_a_bad_grid_is_refused(methods, seeds, message):
    with pytest.raises(InputError, match=message):
        drcore.compare(blobs(20)[0], methods, seeds)


def test_a_call_that_kills_its_process_spares_the_others():
    def work(number):
        return number or os._exit(1)

    assert list(in_processes(work, [(1,), (0,), (3,), (4,)], 2)) == [1, None, 3, 4]


@pytest.mark.parametrize("name", FIVE_SETS)
def test_bandmap_has_the_highest_composite_in_the_published_field(name):
    arrays = published_arrays(name)
    del arrays["toorpia"]
    ours = drcore.score(embedding=drcore.embed(arrays["data"]), **arrays).metrics
    field = {
        m: published_figures(name, m)
        for m in ("DREAMS", "Isomap", "PCA", "PCC", "PyMDE", "UMAP", "t-SNE", "toorPIA")
    }
    reports = {
        m: ScoreReport(0, True, figures, {}, [], [], None)
        for m, figures in (field | {"bandmap": ours}).items()
    }
    first, second, *_ = rank_by_composite(
        [ScoredRun(m, report=report) for m, report in reports.items()]
    )[0]
    assert first.method == "bandmap"
    assert first.composite > second.composite


def test_a_map_that_keeps_only_distances_from_the_mean_is_not_recommended():
    data, labels = blobs(400, 30, 8)
    data *= np.random.default_rng(0).lognormal(0, 0.4, (400, 1))
    angles = np.random.default_rng(1).random(400) * 2 * np.pi
    radii = np.linalg.norm(data - data.mean(axis=0), axis=1, keepdims=True)
    own = {
        "rings": radii * np.c_[np.cos(angles), np.sin(angles)],
        "islands": drcore.embed(data, params={"balance": 1}),
    }
    report = drcore.compare(data, [], embeddings=own, labels=labels)
    islands, rings = report.ranking
    assert report.recommendation.startswith("Use islands")
    assert rings.metrics["shepard_full"] > islands.metrics["shepard_full"]
    assert "rows_misplaced" in rings.flags


@pytest.mark.parametrize("factor", [1, 0.02])
def test_the_flag_the_column_and_the_finding_agree_on_what_is_crushed(factor):
    data, labels = blobs(300, 3)
    centres = 12 * np.eye(3)[labels]
    # The tightest cluster, which the benchmark's compression measures, is not the crushed one.
    data = centres + (data - centres) * np.where(labels == 0, 0.3, 1)[:, None]
    drawn = centres + (data - centres) * np.where(labels == 1, factor, 1)[:, None]
    report = drcore.compare(data, [], embeddings={"mine": drawn}, labels=labels)
    (standing,) = report.ranking
    messages = [f.message for f in standing.report.findings if f.code == "cluster_crushed"]
    assert ("crushed" in standing.flags) == bool(messages) == (factor < 1)
    column = ranking_table(report).header.index("Compression")
    shown = ranking_table(report).rows[0][column].text
    assert f"about {shown.removeprefix('⚠ ')} times" in messages[0] if messages else shown == "1.0"


def test_a_map_that_does_not_fit_is_refused_before_any_method_runs():
    data = blobs(30)[0]
    with pytest.raises(InputError, match="short has 9 rows"):
        drcore.compare(data, "pca", embeddings={"short": data[:9]}, progress=pytest.fail)


def test_a_map_may_be_named_as_a_method_is():
    data = blobs(30)[0]
    report = drcore.compare(data, "pca", embeddings={"pca": data[:, 4:6]})
    assert [(s.method, s.params) for s in report.ranking] == [("pca", {}), ("your pca", None)]


def test_a_grid_tries_every_setting_and_recommends_one():
    grid = {"balance": [0, 0.5], "steps": [10, 150]}
    report = drcore.compare(blobs(120)[0], "bandmap", 1, grid=grid)
    best = report.ranking[0]
    assert [standing.rank for standing in report.ranking] == [1, 2, 3, 4]
    assert best.params["steps"] == 150
    assert report.recommendation.startswith(f"Use bandmap balance={best.params['balance']} steps")
    with pytest.raises(InputError, match="one method"):
        drcore.compare(blobs(30)[0], grid=grid)
    with pytest.raises(InputError, match="more than 200"):
        drcore.compare(blobs(30)[0], "bandmap", grid=dict.fromkeys("abcdefghij", range(99)))
