import os
from unittest.mock import patch

import numpy as np
import pytest
from scipy.stats import special_ortho_group

import drcore
from drcore import InputError, synthetic
from drcore.comparison.ranking import rank, recommend, stability
from drcore.comparison.results import ScoredRun
from drcore.comparison.runs import in_processes
from drcore.metrics.report import ScoreReport
from drcore.reports.comparison import compare_html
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
    standings, ranked_by = rank([ScoredRun("e", error="broke"), *field])
    assert [(s.method, s.rank, s.composite, s.flags) for s in standings] == [
        ("b", 1, 9, []),
        ("a", 2, 8, ["crushed"]),
        ("c", 3, 6, ["negative_near"]),
        ("d", 3, 6, []),
        ("e", None, 0, []),
    ]
    assert recommend(standings, ranked_by) == (
        "Use b: it is the best at near distances (ρ 0.50); a keeps overall distances better."
    )


def test_no_method_is_called_better_where_intervals_overlap():
    standings, ranked_by = rank(scored_runs(a=[(0.5, 0.9), (0.7, 0.9), (0.9, 0.9)], b=[(0.6, 0.1)]))
    assert standings[0].metrics["shepard_full"] == 0.7
    assert standings[0].seed == 1
    assert standings[0].intervals["shepard_full"] == [0.5, 0.9]
    assert "is level with b on overall distances" in recommend(standings, ranked_by)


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
    own = {name: made.data[:, :2], "short": made.data[:9]}
    inputs = {"labels": made.labels, "outlier_kind": made.outlier_kind}
    report = drcore.compare(made.data, ["bandmap", "pca", "toorpia"], 2, embeddings=own, **inputs)
    by_name = {standing.method: standing for standing in report.ranking}
    assert list(by_name) == ["bandmap", "pca", name, "short", "toorpia"]
    assert [len(standing.runs) for standing in report.ranking] == [2, 1, 1, 1, 1]
    assert "not available" in by_name["toorpia"].error
    assert "9 rows" in by_name["short"].error
    assert report.ranked_by == ["shepard_full", "shepard_near", "outlier_shepard"]
    html = compare_html(report)
    assert "<i>" not in html
    assert "&lt;i&gt;" in html
    assert html.count("<img") == 3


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
    first, second, *_ = rank([ScoredRun(m, report=report) for m, report in reports.items()])[0]
    assert first.method == "bandmap"
    assert first.composite > second.composite
