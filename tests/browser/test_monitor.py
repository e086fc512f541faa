from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.fleet import with_fault
from tests.support.pages import (
    HOSTILE,
    check_on_a_phone,
    drag_over,
    expect_alert,
    press,
    reload,
    type_enter_on,
    view_of,
    visit,
)
from tests.support.processes import wait_for
from tests.support.streams import machine, minutes

# Three days of rows from Monday, 2 March 2026, with a fault on the first from 10:00.
ROWS = with_fault(3 * 1440, 600, 660, size=40)


@pytest.fixture
def name(client, new_monitor):
    name = new_monitor("P&ID #7 + 50% ?", false_alarm_rate=0.002, on_delay=5)
    client.send(name, ROWS, timestamps=minutes(len(ROWS)))
    return name


@pytest.fixture
def address(service, name):
    return f"{service.url}/#/monitor/{quote(name, safe='')}"


def fault_of(client, name):
    return next(found for found in client.incidents(name) if 595 < found.start < 610)


def days_shown(page):
    return [end[:10] for end in view_of(page.locator(".trend .plot").first)[0]]


def expect_days(page, *days):
    page.wait_for_selector(".trend .js-plotly-plot")
    wait_for(lambda: days_shown(page) == list(days))


@pytest.mark.main_path
def test_an_old_incident_is_found_explained_reviewed_taught_and_rolled_back(
    page, client, name, address
):
    visit(page, address)
    expect_days(page, "2026-03-03", "2026-03-04")
    press(page, "Week")
    page.locator(".incidents a", has_text="2026-03-02 10:0").click()
    expect_days(page, "2026-03-02", "2026-03-02")
    expect(page.locator(".trend h3").nth(1)).to_have_text("heat")
    heat = page.locator(".trend .plot").nth(1)
    traces = heat.evaluate("({ data }) => data.map(({ y }) => y)")
    assert max(traces[1]) > 100 > 76 > max(traces[2])
    assert heat.evaluate("({ layout }) => layout.shapes.length") == 1
    panel = page.locator(".incident")
    expect(panel.locator(".map .point").first).to_be_attached()

    press(panel, "Acknowledge")
    expect(panel).to_contain_text("✓ Acknowledged")
    panel.get_by_label("Label").fill(HOSTILE)
    panel.get_by_label("Note").fill("fan replaced")
    press(panel, "Save label and note")
    expect(panel).to_contain_text("Saved.")
    fault = fault_of(client, name)
    assert (fault.acknowledged, fault.label, fault.note) == (True, HOSTILE, "fan replaced")
    reload(page)
    expect(panel.get_by_label("Note")).to_have_value("fan replaced")
    assert page.locator("main img").count() == 0

    press(panel, "This was normal")
    expect(page.locator(".title")).to_contain_text("Version 2 now judges")
    expect(panel).to_contain_text("Its rows have been taught as normal")
    page.click("summary >> text=Versions")
    page.click("summary >> text=Settings")
    check_on_a_phone(page)
    press(page, "Roll back to version 1")
    expect(page.locator(".title")).to_contain_text("version 3")
    expect(page.locator(".title")).not_to_contain_text("Version 2")
    expect(panel.get_by_role("button", name="This was normal")).to_be_visible()
    assert client.monitor(name).basemap_id == client.versions(name)[0].basemap_id


def test_any_range_is_reached_and_back_undoes_it(page, name, address):
    visit(page, f"{address}?last=all")
    expect_days(page, "2026-03-02", "2026-03-04")
    drag_over(page, page.locator(".trend").first, 0.4, 0.6)
    expect_days(page, "2026-03-03", "2026-03-03")
    page.get_by_label("From").fill("2026-03-02T23:00")
    page.get_by_label("To", exact=True).fill("2026-03-04T01:00")
    type_enter_on(page, page.get_by_role("button", name="Show", exact=True))
    expect_days(page, "2026-03-02", "2026-03-04")
    page.go_back()
    expect_days(page, "2026-03-03", "2026-03-03")
    page.get_by_label("Add a column", exact=True).select_option("column:speed")
    reload(page)
    expect(page.locator(".trend h3").last).to_have_text("speed")
    expect_days(page, "2026-03-03", "2026-03-03")


def test_times_can_be_local(browser, client, name, address):
    page = browser.new_page(timezone_id="Asia/Tokyo")
    visit(page, f"{address}?incident={fault_of(client, name).id}")
    expect(page.locator(".incident")).to_contain_text("2026-03-02 10:0")
    page.get_by_label("Times").select_option("local")
    expect(page.locator(".incident")).to_contain_text("2026-03-02 19:0")
    page.wait_for_selector("[data-state=drawn]")
    assert view_of(page.locator(".trend .plot").first)[0][0][11:13] in ("17", "18")
    page.close()


def test_a_new_incident_shows_by_itself_with_what_it_resembles(page, client, name, address):
    client.review(fault_of(client, name).id, label="hot bearing")
    visit(page, address)
    times = minutes(len(ROWS) + 200)[len(ROWS) :]
    client.send(name, with_fault(200, 100, 200, seed=2, size=40), timestamps=times)
    expect(page.locator(".title")).to_contain_text("◆ alarm")
    type_enter_on(page, page.locator(".incidents a", has_text="still open"))
    expect(page.locator(".incident")).to_contain_text("It resembles hot bearing")
    type_enter_on(page, page.get_by_role("button", name="Acknowledge"))
    expect(page.locator(".incidents a").first).to_contain_text("✓ acknowledged")
    page.locator(".incident .lead a").first.click()
    expect_days(page, "2026-03-02", "2026-03-02")


def test_a_shift_is_accepted_and_settings_are_changed(page, service, client, new_monitor):
    name = new_monitor(settle=50)
    client.send(name, machine(300, seed=1) + np.array([0, 0, 16, 0]), timestamps=minutes(300))
    visit(page, f"{service.url}/#/monitor/{name}")
    page.locator(".incidents a", has_text="Lasting shift").click()
    press(page, "Accept the new level")
    expect(page.locator(".title")).to_contain_text("version 2")
    page.click("summary >> text=Settings")
    page.get_by_label("False-alarm rate").fill("0,5 %")
    press(page, "Save settings")
    press(page, "Shelve")
    expect(page.locator(".title")).to_contain_text("Shelved until")
    options = client.monitor(name).options
    assert (options.false_alarm_rate, options.settle) == (0.005, 50)
    press(page, "Delete this monitor")
    expect(page.locator("h1")).to_have_text("Fleet")
    assert name not in [monitor.name for monitor in client.monitors()]


def test_a_batch_without_times_is_laid_out_by_row(page, service, client, new_monitor):
    page.refusals = [404]
    client.send(name := new_monitor(on_delay=5), with_fault(2000, 1000, 1100, size=40))
    visit(page, f"{service.url}/#/monitor/{name}?incident=gone")
    expect_alert(page, "no such incident")
    plot = page.locator(".trend .plot").first
    assert view_of(plot)[0] == [0, 1998]
    starts = plot.evaluate("({ layout }) => layout.shapes.map(({ x0 }) => x0)")
    assert any(1000 <= start < 1010 for start in starts)


def test_columns_that_move_together_show_their_usual_range(page, service, client, new_monitor):
    rows = machine(200, seed=1)
    rows[50:] += [100, 10, 0, 0]
    client.send(name := new_monitor(), rows, timestamps=minutes(200))
    visit(page, f"{service.url}/#/monitor/{name}")
    page.locator(".incidents a").first.click()
    expect(page.locator(".incident table")).to_contain_text("usually")
    page.get_by_label("Note").fill("both at once")
    press(page, "Close")
    wait_for(lambda: next(client.incidents(name)).note == "both at once")


def test_a_second_lesson_does_not_cancel_the_first(page, client, name, address):
    visit(page, f"{address}?incident={fault_of(client, name).id}")
    held = []
    page.route("**/jobs/*wait*", lambda route: held.append(route), times=1)
    with page.expect_request("**/jobs/*wait*"):
        press(page, "This was normal")
    page.click("summary >> text=Versions")
    press(page, "Retrain on the range shown")
    expect_alert(page, "Wait until the job")
    page.locator(".incidents a").last.click()
    held[0].continue_()
    expect(page.locator(".title")).to_contain_text("Version 2 now judges")
    assert [version.reason for version in client.versions(name)] == ["put", "taught"]
