import pytest
from playwright.sync_api import expect

from tests.support.fleet import with_fault
from tests.support.pages import expect_alert, press, reload, visit

# What a role may use beyond the role before it, on a monitor's screen and in the list of basemaps.
OFFERS = {
    "read": ["Download these rows", "Export"],
    "send": ["Add a file"],
    "operate": ["Acknowledge", "This was normal", "Shelve", "Try the example", "Choose a file"],
    "admin": ["Delete this monitor", "Delete"],
}


def enter_key(page, secret):
    page.get_by_label("API key").fill(secret)
    page.keyboard.press("Enter")


@pytest.mark.main_path
def test_a_wrong_key_is_told_and_the_right_one_survives_a_reload(page, guarded):
    page.refusals = [401]
    page.goto(f"{guarded.url}/#/basemaps")
    expect(page.get_by_label("API key")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()
    enter_key(page, "wrong")
    expect_alert(page, "That key was not accepted")
    enter_key(page, guarded.key)
    press(page, "Try the example")
    expect(page.locator(".alarms")).to_contain_text("vibration mm/s")
    reload(page)
    expect(page.locator(".alarms")).to_contain_text("vibration mm/s")
    expect(page.get_by_label("API key")).to_be_hidden()


def test_each_role_sees_only_what_it_may_use(page, guarded, client, new_monitor, make_key):
    page.refusals = [401]
    client.send(name := new_monitor(), with_fault())
    address = f"{guarded.url}/#/monitor/{name}?incident={next(client.incidents(name)).id}"
    allowed = set()
    page.goto(address)
    for role, offers in OFFERS.items():
        allowed.update(offers)
        enter_key(page, make_key(role).secret)
        visit(page, address)
        expect(page.locator(".incident")).to_be_visible()
        shown = page.locator("button, .button").all_text_contents()
        page.click("nav >> text=Basemaps")
        expect(page.get_by_role("button", name="Export").first).to_be_visible()
        shown += page.locator("button, .button").all_text_contents()
        assert set(shown) & set().union(*OFFERS.values()) == allowed
        page.get_by_role("button", name="change key").click()


def test_the_docs_need_no_other_host(page, guarded):
    page.goto(f"{guarded.url}/docs")
    expect(page.get_by_text("/addplot/file")).to_be_visible()
