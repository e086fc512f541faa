import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from drcore import synthetic
from drcore.comparison.runs import RunOutput
from drcore.study.addplot import addplot_runs
from drcore.study.external import published_figures as read_published
from drcore.study.plan import Plan
from drcore.study.report import benchmark_html
from drcore.study.running import run_plan
from drcore.study.summaries import write_csvs
from tests.support.data import published_arrays, published_figures

SIZE = {"n_rows": 120, "n_columns": 24}


def test_an_interrupted_run_goes_on_and_reports_every_study(tmp_path):
    plan = Plan(["bandmap", "pca"], 2, quick=True, size=SIZE)
    saved = tmp_path / "maps"
    outside = tmp_path
    made = synthetic.clusters(**SIZE)
    np.savez(outside / "clusters.npz", data=made.data, theirs=made.data[:, :2])
    np.savez(outside / "density.npz", data=made.data, theirs=made.data[:, :2])
    np.savetxt(outside / "clusters.mine.csv", made.data[:, 2:4], delimiter=",")
    (outside / "published.json").write_text(json.dumps({"clusters": {"PCA": {"shepard_full": -1}}}))

    def interrupt(share):
        if share > 0.3:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        run_plan(plan, saved, outside, 1, interrupt)
    before = {file: file.stat().st_mtime_ns for file in saved.iterdir()}
    shares = []
    outcomes = run_plan(plan, saved, outside, 1, shares.append)
    assert shares[0] > 0.3
    assert shares[-1] == 1
    assert before == {file: file.stat().st_mtime_ns for file in before}

    write_csvs(outcomes, tmp_path)
    medians, runs = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("medians", "runs"))
    assert set(medians["study"]) == {
        "sets",
        "walks",
        "addplot",
        "noise",
        "outliers",
        "minority",
        "settings",
    }
    assert set(medians.query("set == 'clusters'")["method"]) == {"bandmap", "pca", "theirs", "mine"}
    assert medians.query("study == 'noise'")["skill"].count() == 3 * 3  # Widths times methods.
    assert runs["error"].dropna().tolist() == ["density.npz holds other data than this run's"]
    html = benchmark_html(outcomes, read_published(outside))
    assert html.count("<img") == html.count('src="data:image/png') == 24
    assert "-1.000" in html


def test_the_published_addplot_metrics_come_back():
    arrays = published_arrays("addplot")
    drawn = RunOutput(
        "toorpia", None, arrays["toorpia"].astype(float), placed=arrays["toorpia_added"]
    )
    theirs, ours = addplot_runs(synthetic.addplot(), drawn)
    assert theirs.metrics == pytest.approx(published_figures("addplot", "toorPIA"), abs=1e-3)
    assert ours.metrics["attribution_accuracy"] == 1
