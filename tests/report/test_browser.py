import os
import shutil

import pytest
from report_cases import page_of

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]
_SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("td, th, p, .tile span")]
    .map(each => parseFloat(getComputedStyle(each).fontSize)))"""
_CLIPPED_CELLS = """() => [...document.querySelectorAll("td, .tile, .card")]
    .filter(each => each.scrollWidth > each.clientWidth + 1).length"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@pytest.mark.parametrize("case", ["flawed", "hostile", "crowded", "places"])
def test_the_page_is_quiet_offline_and_fits_a_phone(browser, tmp_path, case):
    file = tmp_path / "report.html"
    file.write_text(page_of(case), encoding="utf-8")
    page, complaints, requests = browser.new_page(viewport={"width": 380, "height": 800}), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda each: complaints.append(each))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert page.evaluate(_CLIPPED_CELLS) == 0
    assert page.evaluate(_SMALLEST_TEXT) >= 9
    assert page.evaluate("[...document.images].every(each => each.naturalWidth > 0)")


def test_the_page_follows_the_colour_scheme_and_prints_light(browser):
    page = browser.new_page()
    page.set_content(page_of("flawed"))

    def brightness(**media):
        page.emulate_media(**media)
        return int(page.evaluate(r"getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]"))

    assert brightness(color_scheme="light") > 200 > 50 > brightness(color_scheme="dark")
    assert brightness(color_scheme="dark", media="print") == 255
