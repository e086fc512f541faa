import os

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import drcore
from tests.support.data import blobs
from tests.support.pages import (
    check_on_a_phone,
    choose,
    downloaded,
    expect_alert,
    press,
    reload,
    type_enter_on,
    visit,
)

ROWS, LABELS = blobs(240, 4)


@pytest.fixture
def files(page, service, tmp_path):
    """Data with a rising column, and a map that draws one cluster as a dot."""
    rows = np.c_[ROWS, np.sort(ROWS[:, 3])]
    kinds = [f"a rather long name for the cell type number {n % 10}" for n in range(len(rows))]
    pd.DataFrame(rows).add_prefix("c").assign(kind=kinds).to_csv(tmp_path / "data.csv", index=False)
    np.save(tmp_path / "mine.npy", np.where((LABELS == 0)[:, None], [12, 0], ROWS[:, :2]))
    visit(page, f"{service.url}/#/score")
    choose(page, tmp_path / "data.csv")
    choose(page, tmp_path / "mine.npy", "embedding")
    expect(page.get_by_text("240 rows and 2 columns")).to_be_visible()
    return rows, tmp_path / "mine.npy"


@pytest.mark.main_path
def test_a_score_draws_its_findings_and_has_an_address(page, files):
    rows, embedding = files
    press(page, "Score my embedding")
    expect_alert(page, "under “Clusters”, set “Measure distances” to “a table of mixed columns”")
    page.get_by_label("kind", exact=True).select_option("ignored")
    type_enter_on(page, page.get_by_role("button", name="Score my embedding"))
    expect(page.locator(".findings")).to_contain_text("times too small")
    submitted = []
    page.on("request", lambda request: request.method == "POST" and submitted.append(request.url))
    reload(page)
    report = drcore.score(rows, np.load(embedding))
    expect(page.locator(".figure").first).to_have_text(f"{report.metrics['shepard_full']:.2f}")
    expect(page.locator(".verdict")).to_contain_text(report.verdict.splitlines()[1])
    crushed = report.findings[0].rows
    expect(page.locator(".findings")).to_contain_text(", ".join(map(str, crushed[:20])))
    drawn = page.locator(".plot.tall").evaluate("({ data }) => data.filter((t) => t.customdata)[0]")
    assert (drawn["customdata"], set(drawn["x"])) == (crushed, {12})
    page.click("text=All metrics")
    assert all(page.locator("details[open] td:last-child").all_inner_texts())
    check_on_a_phone(page)
    page.click("nav >> text=Basemaps")
    page.go_back()
    expect(page.locator(".findings")).to_be_visible()
    assert submitted == []
    choose(page, embedding, "embedding")
    expect(page.locator(".findings")).to_have_count(0)


@pytest.mark.main_path
def test_a_comparison_with_ten_labels_fits(page, files, downloads):
    page.get_by_label("Clusters", exact=True).select_option("column:kind")
    page.get_by_label("tsne").uncheck()
    press(page, "Compare methods")
    expect(page.locator(".maps h2")).to_have_count(3)
    legend = page.locator(".legend")
    expect(legend.locator(".tag")).to_have_count(10)
    assert legend.evaluate("(box) => box.scrollHeight <= box.clientHeight")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    check_on_a_phone(page)
    report = downloaded(page, "Download the full report", downloads).read_text()
    assert "mine" in report
    assert "data.csv: 240 rows and 5 columns" in report


def test_a_file_that_was_saved_again_is_asked_for_again(page, files):
    _, embedding = files
    np.save(embedding, ROWS[:, :2])
    os.utime(embedding, (0, 1e9))
    press(page, "Score my embedding")
    expect_alert(page, "“mine.npy” has changed or moved since you chose it. Choose it again.")
    choose(page, embedding, "embedding")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_nothing_is_scored_without_files(page, service):
    visit(page, f"{service.url}/#/score")
    press(page, "Score my embedding")
    expect_alert(page, "Choose a file under “Data” first.")
