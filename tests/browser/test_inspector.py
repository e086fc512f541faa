import numpy as np
import pandas as pd
from playwright.sync_api import expect

import drcore
from tests.support.data import blobs
from tests.support.processes import wait_for

NAME = "<img src=x onerror=document.title='run'>"
ROWS, LABELS = blobs(240, 4)
FRAME = pd.DataFrame(ROWS, columns=[NAME, "b", "c", "d"]).assign(
    kind=np.array([NAME, "y", "z"])[LABELS]
)
WITHOUT_WEBGL = """
const { getContext } = HTMLCanvasElement.prototype;
HTMLCanvasElement.prototype.getContext = function (kind, ...options) {
  return kind === "2d" ? getContext.call(this, kind, ...options) : null;
};
"""


def on_screen(page, xy):
    box = page.locator(".canvas").first.bounding_box()
    across, up = page.evaluate(
        "['xaxis', 'yaxis'].map(a => document.querySelector('.canvas .plot').layout[a].range)"
    )
    scales = box["width"] / np.ptp(across), box["height"] / np.ptp(up)
    assert abs(scales[0] / scales[1] - 1) < 0.02, "the aspect is not equal"
    return np.array([box["x"], box["y"]]) + (np.array(xy) - [across[0], up[1]]) * [
        scales[0],
        -scales[1],
    ]


def lasso(page, xy):
    (left, top), (right, bottom) = (pick(on_screen(page, xy), axis=0) for pick in (np.min, np.max))
    page.mouse.move(left - 4, top - 4)
    page.mouse.down()
    for corner in (right + 4, top - 4), (right + 4, bottom + 4), (left - 4, bottom + 4):
        page.mouse.move(*corner, steps=3)
    page.mouse.up()


def downloaded(place, button, folder):
    """The folder is watched, as Playwright misses a download that a script starts in Firefox."""
    earlier = set(folder.iterdir())
    place.get_by_role("button", name=button).click()

    def finished():
        new = set(folder.iterdir()) - earlier
        partial = any(path.suffix in (".crdownload", ".part") for path in new)
        return not partial and next((path for path in new if path.stat().st_size), None)

    return wait_for(finished)


def test_from_a_file_to_an_explained_anomaly_and_a_lasso(
    page, service, client, tmp_path, downloads
):
    FRAME.to_csv(tmp_path / "plant.csv", sep=";", decimal=",", index=False)
    page.goto(service.url)
    page.set_input_files("input[type=file]", tmp_path / "plant.csv")
    expect(page.get_by_label(NAME, exact=True)).to_have_value("number")
    page.get_by_label("c", exact=True).select_option("ignored")
    page.get_by_label("Clusters").select_option("kind")
    page.click("text=Fit the basemap")
    page.wait_for_selector("[data-state=drawn]")
    basemap = client.basemap(page.url.rpartition("/")[2])
    assert page.url == service.url + basemap.url
    assert basemap.roles["c"] == "ignored"
    xy = np.array(basemap.coordinates)

    row = np.linalg.norm(xy, axis=1).argmax()
    page.mouse.move(*on_screen(page, xy[row]), steps=2)
    expect(page.get_by_role("tooltip")).to_contain_text(f"Row {row} ")
    expect(page.get_by_role("tooltip")).to_contain_text(NAME)
    for by, legend in [("fidelity", "all kept"), ("time", "last"), ("column:kind", NAME)]:
        page.get_by_label("Colour by").select_option(by)
        expect(page.locator(".legend")).to_contain_text(legend)
    page.check("text=Lines in time order")
    page.wait_for_function("() => document.querySelector('.canvas .plot').data[0].x.length === 240")

    expect(page.get_by_text("live", exact=True)).to_be_visible()
    points = FRAME[:3].assign(**{NAME: [30, ROWS[1, 0], ROWS[2, 0]], "d": [0, 0, 25]})
    first, *_ = client.addplot(basemap.id, points, stream=NAME)
    expect(page.locator(".totals")).to_contain_text("3 seen here, 2 anomalous")
    page.mouse.click(*on_screen(page, [first.x, first.y]))
    expect(page.locator(".reasons p").first).to_contain_text(f"departed from {NAME}")
    expect(page.locator(".reasons tr").nth(1)).to_contain_text(f"{NAME}30")

    page.get_by_role("button", name="Lasso").click()
    lasso(page, xy[LABELS == 0])
    expect(page.locator(".region h2")).to_have_text("80 in A, against 160 others")
    expect(page.locator(".region tr").nth(1)).to_contain_text(NAME)
    page.click("text=Set against a second region")
    lasso(page, xy[LABELS == 1])
    expect(page.locator(".region h2")).to_have_text("80 in A, against 80 in B")
    region = pd.read_csv(downloaded(page, "Download A", downloads))
    assert region["map row"].tolist() == list(range(0, 240, 3))
    assert page.locator("main img").count() == 0
    assert page.title() == "drmap"
    page.click("text=Fit again without A")
    expect(page.locator("h1")).to_have_text("plant, less 80 rows")

    page.click("nav >> text=Basemaps")
    listed = page.get_by_role("row").filter(has_text="plant, less 80 rows")
    assert len(drcore.Basemap.load(downloaded(listed, "Export", downloads)).table) == 160
    page.on("dialog", lambda dialog: dialog.accept())
    listed.get_by_role("button", name="Delete").click()
    expect(listed).to_have_count(0)


def test_score_and_compare(page, service, tmp_path, downloads):
    np.save(tmp_path / "data.npy", ROWS)
    np.save(tmp_path / "mine.npy", ROWS[::-1, :2])
    page.goto(f"{service.url}/#/score")
    page.click("text=Score my embedding")
    expect(page.get_by_role("alert")).to_have_text("Choose the data first.")
    page.get_by_label("Data", exact=True).set_input_files(tmp_path / "data.npy")
    page.get_by_label("Your embedding").set_input_files(tmp_path / "mine.npy")
    page.click("text=Score my embedding")
    expect(page.locator(".findings")).to_contain_text("the order of distances is mostly lost")
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    page.get_by_label("tsne").uncheck()
    page.click("text=Compare methods")
    expect(page.locator(".maps h2")).to_have_text(["bandmap", "pca", "mine"])
    assert "Use bandmap" in downloaded(page, "Download the full report", downloads).read_text()


def test_the_example_streams_behind_a_key_that_survives_a_reload(page, guarded):
    page.refusals = [401]
    page.goto(guarded.url)
    page.get_by_label("API key").fill(guarded.key)
    page.click("text=Continue")
    page.click("text=Try the example")
    expect(page.locator(".alarms")).to_contain_text("vibration mm/s")
    page.reload()
    expect(page.locator(".alarms")).to_contain_text("vibration mm/s")
    expect(page.get_by_label("API key")).to_be_hidden()


def test_without_webgl_the_map_is_a_sample_and_says_so(page, service, client):
    basemap = client.fit_basemap(blobs(4000, 4)[0], method="pca")
    page.add_init_script(WITHOUT_WEBGL)
    page.goto(service.url + basemap.url)
    expect(page.locator(".title")).to_contain_text("2,000 drawn, as this browser has no WebGL")
    expect(page.locator(".canvas .point")).to_have_count(2000)


def test_an_ambiguous_file_is_settled_on_the_page(page, service, tmp_path):
    page.refusals = [404, 422]
    (tmp_path / "a.csv").write_text("a;b\n1.234;2\n5.678;3\n")
    page.goto(service.url)
    page.set_input_files("input[type=file]", tmp_path / "a.csv")
    expect(page.get_by_role("alert")).to_contain_text("thousands separator")
    page.click("text=How the file is read")
    page.get_by_label("decimal").select_option(",")
    page.click("text=Read again")
    expect(page.get_by_text("2 rows and 2 columns")).to_be_visible()
    page.goto(f"{service.url}/#/basemap/gone")
    expect(page.get_by_role("alert")).to_contain_text("no basemap")
