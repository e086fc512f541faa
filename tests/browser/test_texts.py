from playwright.sync_api import expect

from tests.support.pages import HOSTILE, check_on_a_phone, choose, press, visit
from tests.support.texts import NORMAL, STRANGE


def test_from_a_file_of_embeddings_to_reasons_in_words(page, service, tmp_path):
    NORMAL.to_parquet(tmp_path / "normal.parquet")
    STRANGE[:1].assign(text=HOSTILE).to_parquet(tmp_path / "new.parquet")
    visit(page, f"{service.url}/#/new?goal=basemap")
    choose(page, tmp_path / "normal.parquet")
    expect(page.get_by_label("embedding", exact=True)).to_have_value("vector")
    press(page, "Fit the basemap")
    page.wait_for_selector(".inspector[data-state=drawn]")
    expect(page.locator(".legend").first).to_contain_text("refund")
    page.get_by_role("link", name="Add a file").click()
    choose(page, tmp_path / "new.parquet", "points")
    expect(page.locator("td.text")).to_have_text(HOSTILE)
    expect(page.locator("td.reasons")).to_contain_text("nearest is “about my")
    page.get_by_role("link", name="the basemap").click()
    expect(page.locator("p.quoted")).to_contain_text(HOSTILE)
    expect(page.locator(".quoted li")).to_have_count(3)
    check_on_a_phone(page)
