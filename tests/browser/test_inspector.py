import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import drcore
from tests.support.data import blobs
from tests.support.fleet import NORMAL
from tests.support.pages import (
    HOSTILE,
    check_on_a_phone,
    downloaded,
    drag,
    expect_alert,
    on_map,
    press,
    reload,
    type_enter_on,
    view_of,
    visit,
)
from tests.support.streams import minutes

ROWS, LABELS = blobs(240, 4)
FRAME = pd.DataFrame(ROWS, columns=[HOSTILE, "b", "c", "d"]).assign(
    kind=np.array([HOSTILE, "y", "z"])[LABELS]
)
WITHOUT_WEBGL = """
const { getContext } = HTMLCanvasElement.prototype;
HTMLCanvasElement.prototype.getContext = function (kind, ...options) {
  return kind === "2d" ? getContext.call(this, kind, ...options) : null;
};
"""


def lasso(page, xy):
    (left, top), (right, bottom) = (
        on_map(page, xy).min(axis=0) - 4,
        on_map(page, xy).max(axis=0) + 4,
    )
    drag(page, (left, top), (right, top), (right, bottom), (left, bottom))


def colour_by(page, choice):
    page.get_by_label("Colour by", exact=True).select_option(choice)
    return expect(page.locator(".legend"))


@pytest.mark.main_path
def test_from_a_file_to_an_explained_anomaly_and_a_lasso(
    page, service, client, tmp_path, downloads
):
    page.refusals = [422]
    FRAME.to_csv(tmp_path / "plant.csv", sep=";", decimal=",", index=False)
    visit(page, f"{service.url}/#/basemaps")
    page.set_input_files("input[type=file]", tmp_path / "plant.csv")
    expect(page.get_by_label(HOSTILE, exact=True)).to_have_value("number")
    page.get_by_label("c", exact=True).select_option("ignored")
    page.get_by_label("Clusters", exact=True).select_option("column:kind")
    press(page, "Fit the basemap")
    page.wait_for_selector(".inspector[data-state=drawn]")
    basemap = client.basemap(page.url.rpartition("/")[2])
    assert page.url == service.url + basemap.url
    assert basemap.roles["c"] == "ignored"
    xy = np.array(basemap.coordinates)

    row = np.linalg.norm(xy, axis=1).argmax()
    page.mouse.move(*on_map(page, xy[row]), steps=2)
    expect(page.get_by_role("tooltip")).to_contain_text(f"Row {row} ")
    expect(page.get_by_role("tooltip")).to_contain_text(HOSTILE)
    for by, legend in (
        ("other:fidelity", "all kept"),
        ("other:time", "last"),
        ("column:kind", HOSTILE),
    ):
        colour_by(page, by).to_contain_text(legend)
    page.check("text=Lines in time order")
    page.wait_for_function("() => document.querySelector('.map .plot').data[0].x.length === 240")

    expect(page.get_by_text("live", exact=True)).to_be_visible()
    points = FRAME[:3].assign(**{HOSTILE: [19, ROWS[1, 0], ROWS[2, 0]], "d": [0, 0, 25]})
    first, *_ = client.addplot(basemap.id, points, stream=HOSTILE)
    expect(page.locator(".totals")).to_contain_text("3 seen here, 2 anomalous")
    page.mouse.click(*on_map(page, [first.x, first.y]))
    expect(page.locator(".reasons p").first).to_contain_text(f"departed from {HOSTILE}")
    expect(page.locator(".reasons tr").nth(1)).to_contain_text(f"{HOSTILE}19")

    press(page, "Lasso")
    lasso(page, xy[LABELS == 0])
    expect(page.locator(".region h2")).to_have_text("80 in A, against 160 others")
    expect(page.locator(".region tr").nth(1)).to_contain_text(HOSTILE)
    press(page, "Set against a second region")
    corner = page.locator(".map").bounding_box()
    drag(page, *np.add([corner["x"], corner["y"]], [[9, 9], [60, 9], [60, 60], [9, 60]]))
    expect(page.get_by_text("There are no rows in that region")).to_be_visible()
    expect(page.locator(".region h2")).to_have_text("80 in A, against 160 others")
    lasso(page, xy[LABELS == 1])
    expect(page.locator(".region h2")).to_have_text("80 in A, against 80 in B")
    region = pd.read_csv(downloaded(page, "Download A", downloads))
    assert region["map row"].tolist() == list(range(0, 240, 3))
    assert page.locator("main img").count() == 0
    assert page.title() == "Basemap · drmap"
    check_on_a_phone(page)
    press(page, "Fit again without A")
    expect(page.locator("h1")).to_have_text("plant, less 80 rows")

    page.click("nav >> text=Basemaps")
    listed = page.get_by_role("row").filter(has_text="plant, less 80 rows")
    assert len(drcore.Basemap.load(downloaded(listed, "Export", downloads)).table) == 160
    check_on_a_phone(page)
    press(listed, "Delete")
    expect(listed).to_have_count(0)


def test_legends_are_true(page, service, client):
    page.refusals = [500]
    rng = np.random.default_rng(0)
    frame = (
        pd.DataFrame(ROWS)
        .add_prefix("c")
        .assign(
            time=minutes(240)[::-1],
            pressure=1013.2 + np.linspace(-0.04, 0.04, 240)[rng.permutation(240)],
            spare=np.where(np.arange(240) < 7, np.nan, np.arange(240) % 192 / 4),
            trip=(np.arange(240) == 17) * 1.0,
            product=[f"product {n % 40}" for n in range(240)],
        )
    )
    roles = {"spare": "ignored", "trip": "number"}
    visit(page, service.url + client.fit_basemap(frame, embedding=ROWS[:, :2], roles=roles).url)
    colour_by(page, "column:pressure").to_contain_text("≤ 1013.161≥ 1013.239")
    colour_by(page, "column:spare").to_contain_text(re.compile(r"≤ 0.5≥ 47.25○empty \(7\)"))
    colour_by(page, "column:trip").to_contain_text("●0 (239)●1 (1)")
    colour_by(page, "column:product").to_contain_text("product 39 (6)")
    marks = page.locator(".legend .swatch").evaluate_all("(all) => all.map((i) => i.outerHTML)")
    assert len(set(marks)) == 40
    colour_by(page, "column:time").to_contain_text("2026-03-02 00:002026-03-02 03:59")
    reload(page)
    newest = "({ data }) => [...data.find(({ marker }) => marker?.color === '#f1e51d').x]"
    assert page.locator(".map .plot").evaluate(newest)[0] == pytest.approx(ROWS[0, 0], abs=1e-4)

    page.route("**/colouring*", lambda route: route.fulfill(status=500), times=1)
    colour_by(page, "column:trip")
    expect_alert(page, "The service answered 500")
    expect(page.get_by_label("Colour by", exact=True)).to_have_value("column:time")
    colour_by(page, "column:trip").to_contain_text("1 (1)")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_drifting_stream_stays_named_while_others_send(page, service, client, pump_id):
    client.addplot(pump_id, NORMAL[:100] + np.array([0, 0, 20, 0]), stream="left")
    for _ in range(2):
        client.addplot(pump_id, NORMAL[:400], stream="right")
    visit(page, f"{service.url}/#/basemap/{pump_id}")
    expect(page.locator(".totals")).to_contain_text("600 seen here")
    client.addplot(pump_id, NORMAL[400:401], stream="right")
    expect(page.locator(".totals")).to_contain_text("601 seen here")
    expect(page.locator(".drifts")).to_have_text(
        "⚠ The stream “left” has drifted from the basemap."
    )


def test_a_small_fault_keeps_its_digits_and_a_dead_sensor_spares_the_map(page, service, client):
    rows = np.random.default_rng(0).normal([1013.2, 5, 7], [0.04, 1, 1], (400, 3))
    basemap = client.fit_basemap(rows, columns=["pressure", "b", "c"], method="pca")
    visit(page, service.url + basemap.url)
    plot = page.locator(".map .plot")
    before = np.ptp(view_of(plot)[1])
    points = np.tile([1013.2, 5, 7], (500, 1))
    points[250, 0] = 1013.49
    client.addplot(basemap.id, points)
    expect(page.locator(".reasons tr").nth(1)).to_contain_text(re.compile(r"1013\.491013\.(19|2)"))
    client.addplot(basemap.id, [[0, 5, 7]])
    expect(page.locator(".reasons td").nth(1)).to_have_text("0")
    press(page, "Show all")
    assert np.ptp(view_of(plot)[1]) < 3.5 * before

    diamond = page.locator(".timeline .scatterlayer .point").first.bounding_box()
    page.mouse.click(diamond["x"] + diamond["width"] / 2 + 2, diamond["y"] + diamond["height"] / 2)
    expect(page.locator(".reasons td").nth(1)).to_have_text("1013.49")


def test_a_score_near_the_line_never_reads_as_the_line(page, service):
    visit(page, f"{service.url}/#/basemaps")
    spelled = """async (values) => values.map((await import("/static/core/numbers.js")).score)"""
    values = [1.0004, 0.9996, 1, 1.26, 31.04, 2.5e7]
    assert page.evaluate(spelled, values) == ["1.0004", "0.9996", "1.00", "1.26", "31.0", "2.5e+7"]


def test_a_region_is_chosen_with_the_keyboard(page, service, client):
    basemap = client.fit_basemap(ROWS, embedding=np.c_[100 * LABELS, ROWS[:, 3]])
    visit(page, service.url + basemap.url)
    type_enter_on(page, page.get_by_role("application"))
    for _ in range(8):
        page.keyboard.press("+")
    type_enter_on(page, page.get_by_role("button", name="Select what is in view"))
    expect(page.locator(".region h2")).to_have_text("80 in A, against 160 others")


def test_a_delete_that_fails_is_told_beside_its_basemap(page, service, pump_id, new_monitor):
    page.refusals = [404, 409]
    name = new_monitor()
    visit(page, f"{service.url}/#/basemaps")
    listed = page.get_by_role("row").filter(has_text=pump_id[-8:])
    press(listed, "Delete")
    expect(listed.get_by_role("alert")).to_contain_text(name)
    page.goto(f"{service.url}/#/basemap/gone")
    expect_alert(page, "no basemap")


def test_without_webgl_the_map_is_a_sample_and_says_so(page, service, client):
    basemap = client.fit_basemap(blobs(4000, 4)[0], method="pca")
    page.add_init_script(WITHOUT_WEBGL)
    visit(page, service.url + basemap.url)
    expect(page.locator(".title")).to_contain_text("2,000 drawn, as this browser has no WebGL")
    expect(page.locator(".map .point")).to_have_count(2000)
