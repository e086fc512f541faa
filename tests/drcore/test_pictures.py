import io
from datetime import UTC, datetime

import nbformat
import numpy as np
import pytest
from matplotlib import rcParams
from matplotlib.figure import Figure
from nbclient import NotebookClient

import drcore
from tests.support import damage
from tests.support.data import ROOT, blobs

# Matplotlib warns of a character that no font has, and of a layout that does not fit.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS, NUMBERS = blobs(750, 30, 30)
LABELS = np.array([f"細胞の種類 {n} <b>$\\x$" for n in range(30)])[NUMBERS]
XY = ROWS[:, :2] / 3 + 12 * np.c_[NUMBERS % 6, NUMBERS // 6]


def drawn(plot):
    figure = Figure(figsize=(8, 8), layout="constrained")
    axes = figure.add_subplot()
    assert plot(axes) is axes
    figure.savefig(io.BytesIO())
    return axes


def legend_of(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


@pytest.mark.parametrize("per_row", [False, True])
def test_a_score_is_drawn_by_fidelity_with_its_findings(per_row):
    spoiled = damage.merged(XY, NUMBERS, 0, 29)[0]
    report = drcore.score(ROWS, spoiled, labels=LABELS, per_row=per_row)
    before = dict(rcParams)
    axes = drawn(report.plot)
    assert dict(rcParams) == before
    fidelity = drcore.score(ROWS, spoiled, per_row=True).rows.fidelity
    assert sorted(axes.collections[0].get_array()) == sorted(fidelity)
    assert any("on top of each other: 細胞の種類 0" in text for text in legend_of(axes))
    assert 2 <= len(axes.texts) <= 12


def test_a_basemap_with_thirty_labels_has_a_legend_that_tells_them_apart():
    basemap = drcore.Basemap.fit(ROWS, labels=LABELS, embedding=XY)
    results = basemap.addplot([*ROWS[:3].tolist(), (9 * ROWS[0]).tolist(), [1]])
    axes = drawn(lambda axes: basemap.plot(results, axes))
    keys = axes.get_legend().legend_handles
    assert len({(key.get_color(), key.get_marker()) for key in keys}) == 32
    assert [len(dots.get_offsets()) for dots in axes.collections[-2:]] == [3, 1]
    assert axes.figure.bbox.contains(*axes.get_legend().get_window_extent().min)


def test_a_comparison_draws_on_the_axes_that_it_is_given():
    report = drcore.compare(ROWS, "pca", embeddings={"格子": XY})
    panels = Figure(figsize=(12, 6), layout="constrained").subplots(1, 3)
    titles = [axes.get_title() for axes in report.plot(panels)]
    assert titles == [standing.method for standing in report.ranking]
    panels[0].figure.savefig(io.BytesIO())


@pytest.mark.parametrize("xy", [XY[:, :1], 0 * XY, XY * 1e-200], ids=["line", "point", "tiny"])
def test_any_map_can_be_drawn(xy):
    assert len(drawn(drcore.score(ROWS, xy, labels=NUMBERS % 3).plot).collections[0].get_array())


@pytest.mark.parametrize("kind", ["score", "compare"])
def test_a_saved_report_says_what_it_was_made_from(kind, tmp_path):
    options = {"labels": LABELS, "name": "<i>run 7</i>", "k": 12}
    make = getattr(drcore, kind)
    report = make(ROWS, XY if kind == "score" else "pca", **options)
    report.save_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;i&gt;run 7&lt;/i&gt;: 750 rows and 30 columns" in page
    assert "k 12;" in page
    assert f"on {datetime.now(UTC):%Y-}" in page
    assert "<b>" not in page


def test_the_example_notebook_goes_from_a_file_to_the_figure_in_under_ten_lines():
    notebook = nbformat.read(ROOT / "examples" / "where_a_map_lies.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": ROOT / "examples"}}).execute()
    figure, report, _ = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert len(figure.source.splitlines()) < 10
    assert [list(output.data) for output in figure.outputs] == [["text/plain", "image/png"]]
    assert "Distances across the map" in report.outputs[0].data["text/html"]
    assert "<body" not in report.outputs[0].data["text/html"]
