import re
import secrets

import pytest
from playwright.sync_api import expect

from tests.support.fleet import NORMAL, with_fault
from tests.support.pages import (
    HOSTILE,
    NO_ANSWER,
    check_on_a_phone,
    expect_alert,
    press,
    reload,
    type_enter_on,
    visit,
)


@pytest.fixture
def plant():
    """A word that only this test's monitors have."""
    return secrets.token_hex(4)


@pytest.mark.main_path
def test_the_worst_comes_first_however_much_the_others_have_sent(
    page, service, client, new_monitor, plant
):
    quiet, busy, broken = (new_monitor(f"{plant} {name}") for name in ("a", "b", HOSTILE))
    client.send(busy, NORMAL[:50])
    visit(page, service.url)
    expect(page.locator("h1")).to_have_text("Fleet")
    page.get_by_label("Search the monitors").fill(plant)
    expect(page.locator(".fleet .badge")).to_have_text(["✓ ok", *2 * ["○ no points yet"]])

    client.send(broken, with_fault(stop=200))
    expect(page.locator(".fleet .name")).to_have_text([broken, busy, quiet])
    client.send(busy, NORMAL)
    client.send(busy, NORMAL[:100])
    reload(page)
    worst = page.locator(".fleet li").first
    expect(worst).to_contain_text("◆ alarm")
    expect(worst.get_by_role("img")).to_have_attribute("aria-label", re.compile("Highest score"))
    assert page.locator("main img").count() == 0
    check_on_a_phone(page)

    type_enter_on(page, worst.get_by_role("link", name="Fault: heat"))
    expect(page.locator(".incident h2")).to_have_text("Fault")
    page.go_back()
    expect(page.get_by_label("Search the monitors")).to_have_value(plant)


def test_a_long_fleet_is_paged_and_filtered_by_state(page, service, client, new_monitor, plant):
    names = [new_monitor(f"{plant} {number}") for number in range(55)]
    client.send(names[-1], with_fault(stop=200))
    visit(page, f"{service.url}/#/fleet?search={plant}")
    expect(page.locator(".fleet li")).to_have_count(50)
    press(page, "Show more of the 55")
    expect(page.locator(".fleet .name")).to_have_text([names[-1], *names[:-1]])
    page.get_by_role("button", name="alarm").click()
    expect(page.locator(".fleet .name")).to_have_text([names[-1]])


def test_a_fleet_that_cannot_be_reached_is_not_shown_as_current(page, service, new_monitor):
    page.refusals = [NO_ANSWER]
    new_monitor()
    visit(page, f"{service.url}/#/fleet")
    page.route("**/monitors", lambda route: route.abort())
    expect_alert(page, "Out of date")
    page.unroute("**/monitors")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_screen_that_is_chosen_during_a_cut_opens_after_it(page, service):
    page.refusals = [NO_ANSWER]
    visit(page, f"{service.url}/#/basemaps")
    page.route("**", lambda route: route.abort())
    page.click("nav >> text=Fleet")
    expect_alert(page, "will open once it is back")
    page.unroute("**")
    expect(page.locator("h1")).to_have_text("Fleet")
