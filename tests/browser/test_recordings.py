from playwright.sync_api import expect

from tests.support.pages import check_on_a_phone, choose, press, visit
from tests.support.sounds import hum, worn, write


def test_from_a_recording_to_an_anomalys_spectrum(page, service, tmp_path):
    visit(page, f"{service.url}/#/new?goal=basemap")
    choose(page, write(tmp_path / "normal.wav", hum(8)))
    expect(page.get_by_label("file", exact=True)).to_have_value("id")
    press(page, "Fit the basemap")
    page.wait_for_selector(".inspector[data-state=drawn]")
    page.get_by_role("link", name="Add a file").click()
    choose(page, write(tmp_path / "worn.wav", worn(2, 2)), "points")
    expect(page.locator(".summary")).to_contain_text("worn.wav: anomaly: in 43 of 43 windows")
    expect(page.locator("td.reasons").first).to_contain_text("dB above normal")
    expect(page.locator(".spectrum .point")).to_have_count(32)
    page.get_by_role("link", name="the basemap").click()
    expect(page.locator(".inspector .spectrum .scatterlayer .js-fill")).to_be_visible()
    check_on_a_phone(page)
