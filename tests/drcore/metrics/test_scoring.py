import inspect
from dataclasses import fields
from typing import get_args

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import drcore
from drcore.metrics import spaces
from drcore.metrics.annotations import Annotations
from drcore.metrics.groups import METRIC_GROUPS
from drcore.metrics.options import Group, Inputs, Options, ScoreKeywords
from drmap.cli import maps
from tests.support.cases import make_case
from tests.support.data import FIVE_SETS, published_arrays, published_figures

DATA, EMBEDDING = make_case("clusters", 90, 0)


@pytest.mark.parametrize("name", [*FIVE_SETS, "random_walk"])
def test_every_published_figure_comes_back(name):
    arrays = published_arrays(name)
    published = published_figures(name, "toorPIA")
    groups = [g for g in get_args(Group) if g != "per_point" or name != "random_walk"]
    report = drcore.score(embedding=arrays.pop("toorpia"), **arrays, groups=groups)
    assert {metric: report.metrics[metric] for metric in published} == pytest.approx(
        published, abs=1e-5
    )


def test_a_rotated_and_rescaled_grid_is_perfect():
    grid = np.mgrid[:15, :15].reshape(2, -1).T.astype(float)
    turn = 3.7 * np.array([[np.cos(1), np.sin(1)], [-np.sin(1), np.cos(1)]])
    report = drcore.score(grid, grid @ turn)
    for name, value in report.metrics.items():
        if not name.startswith("near_band"):
            assert value == pytest.approx(0 if "stress" in name else 1, abs=1e-12), name


def test_an_offset_changes_nothing():
    moved = drcore.score(DATA + 1e6, EMBEDDING + 1e6).metrics
    assert moved == pytest.approx(drcore.score(DATA, EMBEDDING).metrics, abs=1e-6)


def test_an_undefined_value_is_null_with_its_reason():
    report = drcore.score(np.eye(7), EMBEDDING[:7])
    assert report.metrics["shepard_full"] is None
    assert report.metrics["trustworthiness_k5"] is None
    assert "trustworthiness_k5 is null: k = 5 is not below half of the 7 rows" in report.notes
    assert len(report.notes) == list(report.metrics.values()).count(None)


@pytest.mark.parametrize("n_rows", [3, 120, 2001])
@pytest.mark.parametrize("flat", ["data", "embedding", "both"])
def test_identical_rows_give_no_nan(n_rows, flat):
    rows = np.random.default_rng(0).random((n_rows, 2))
    thirds = np.arange(n_rows) % 3
    report = drcore.score(
        rows * (flat == "embedding"),
        rows * (flat == "data"),
        labels=thirds - 1,
        position=rows[:, 0],
        series=thirds,
        population=thirds == 0,
        outlier_kind=np.r_[0, 0, np.full(n_rows - 2, -1)],
        memory_gb=0,
        plots=True,
    )
    numbers = [*report.metrics.values(), *report.plots.row_fidelity]
    assert np.isfinite([number for number in numbers if number is not None]).all()
    assert report.metrics["shepard_full"] is None


def test_only_the_chosen_groups_are_measured():
    report = drcore.score(DATA, EMBEDDING, groups=["stress"], bands=[12.5], labels=DATA[:, 0] > 0)
    assert {name for name in report.metrics if "near_band" not in name} == {
        "stress_full", "stress_near", "stress_p12.5",
    }  # fmt: skip
    assert report.findings == []
    assert report.plots is None


@pytest.mark.parametrize("k", [7, "7", np.int64(7)])
def test_one_choice_needs_no_list(k):
    listed = drcore.score(DATA, EMBEDDING, k=[7], bands=[10], groups=["shepard", "neighbours"])
    assert drcore.score(DATA, EMBEDDING, k=k, bands=10, groups="shepard,neighbours") == listed


def test_a_scorer_measures_the_data_once(monkeypatch):
    embeddings = [EMBEDDING, DATA[:, :3], DATA[:, 5:]]
    expected = [drcore.score(DATA, embedding) for embedding in embeddings]
    widths = []
    measure = spaces.condensed_distances
    monkeypatch.setattr(
        spaces, "condensed_distances", lambda rows: widths.append(rows.shape[1]) or measure(rows)
    )
    assert list(map(drcore.Scorer(DATA).score, embeddings)) == expected
    assert widths.count(DATA.shape[1]) == 1


def test_the_number_of_threads_changes_nothing(monkeypatch):
    reports = []
    for threads in "1", "3":
        monkeypatch.setenv("DRMAP_THREADS", threads)
        reports.append(drcore.score(*make_case("clusters", 900, 0)))
    assert reports[0] == reports[1]


def test_plots_count_every_pair_and_single_out_a_misplaced_row():
    embedding = DATA[:, :3].copy()
    embedding[0] = embedding[1]
    report = drcore.score(DATA, embedding, plots=True)
    diagram = report.plots.shepard_diagram
    profile = report.plots.distance_profile
    d, e = pdist(DATA), pdist(embedding)
    edges = np.array([diagram.data_edges, diagram.embedding_edges]) * (1 + 1e-12)
    assert np.array_equal(diagram.counts, np.histogram2d(d, e, edges)[0])
    assert sum(profile.counts) == len(d)
    assert 100 * np.mean(d <= profile.near_radius) == pytest.approx(
        report.metrics["near_band_percent"]
    )
    assert np.argmin(report.plots.row_fidelity) == 0
    last = np.corrcoef(squareform(d)[-1, :-1], squareform(e)[-1, :-1])[0, 1]
    assert report.plots.row_fidelity[-1] == pytest.approx(last)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"truth": DATA[:5]}, "truth has 5 rows, but data has 90"),
        ({"series": [1, 2]}, "series has 2 rows"),
        ({"population": np.arange(90)}, "population: row 2 is 2"),
        ({"outlier_kind": 90 * ["a"]}, "outlier_kind: expected numbers"),
        ({"position": np.zeros(90)}, "position: needs labels"),
        ({"bands": [0]}, "bands.0"),
        ({"groups": ["speed"]}, "groups.0"),
        ({"lables": []}, "lables"),
        ({"distance": "precomputed"}, "square"),
        ({"distance": "cosine", "preprocess": "table"}, "preprocess: expected none"),
    ],
)
def test_bad_input_is_named(inputs, message):
    with pytest.raises(drcore.InputError, match=message):
        drcore.score(DATA, EMBEDDING, **inputs)


def test_a_matrix_of_similarities_is_not_taken_for_distances():
    with pytest.raises(drcore.InputError, match="row 0, column 0 is 1"):
        drcore.score(np.corrcoef(DATA), EMBEDDING, distance="precomputed")


def test_the_typed_keywords_are_the_inputs_and_the_options():
    assert ScoreKeywords.__optional_keys__ == {*Inputs.model_fields, *Options.model_fields}


def test_each_input_but_the_truth_is_an_annotation():
    assert {field.name for field in fields(Annotations)} == Inputs.model_fields.keys() - {"truth"}


@pytest.mark.parametrize("command", [maps.score, maps.compare])
def test_each_input_has_a_flag(command):
    # The commands do not import the model, so that `--help` stays quick.
    assert Inputs.model_fields.keys() <= {flag.name for flag in command.params}


def test_each_group_is_measured():
    assert {"shepard", "stress", *(group.name for group in METRIC_GROUPS), "findings"} == set(
        get_args(Group)
    )


@pytest.mark.parametrize("public", [drcore.score, drcore.Scorer, drcore.compare])
def test_help_lists_each_keyword_with_its_default_and_meaning(public):
    parameters = inspect.signature(public).parameters
    for name, field in (Inputs.model_fields | Options.model_fields).items():
        assert parameters[name].default == field.default
        assert f"{name}: {field.description}" in " ".join(public.__doc__.split())
