import os
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from experiments import make_run
from PIL import Image
from report_cases import HOSTILE, page_of, report_of, with_finding

import reid_audit
from reid_audit.report.rendering.plain_text import printable

LAPTOP, PHONE = (1366, 768), (380, 800)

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
_LOADED_WIDTHS = """images => Promise.all(images.map(async each => {
    each.loading = "eager";
    await each.decode();
    return each.naturalWidth;
}))"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@contextmanager
def opened(browser, file, source, size=LAPTOP, scripts=True):
    """Afterwards, it checks that the page raised no complaint and asked for nothing but local files."""
    file.write_text(source, encoding="utf-8")
    page = browser.new_page(viewport={"width": size[0], "height": size[1]}, java_script_enabled=scripts)
    page.set_default_timeout(20_000)
    complaints, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda each: complaints.append(each))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    yield page
    assert complaints == []
    assert all(url.startswith(("data:", "file:///")) for url in requests)
    page.close()


def listed(page):
    return page.locator("#lists h3 > :first-child").all_text_contents()


def press(page, selector):
    """By keyboard."""
    page.locator(selector).first.press("Enter")


@pytest.mark.parametrize("case", ["flawed", "hostile", "crowded", "places"])
def test_the_page_fits_a_phone(browser, tmp_path, case):
    with opened(browser, tmp_path / "report.html", page_of(case), PHONE) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE[0]
        assert page.evaluate(_CLIPPED_CELLS) == 0
        assert page.evaluate(_SMALLEST_TEXT) >= 9


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_the_first_screen_gives_the_cause_and_the_remedy_without_scripts(browser, tmp_path, size):
    finding = report_of("flawed").findings()[0][1]
    with opened(browser, tmp_path / "report.html", page_of("flawed"), size, scripts=False) as page:
        for words in ("the camera rule is left out", finding.remedy):
            box = page.locator(".verdict").get_by_text(words).first.bounding_box()
            assert box["y"] + box["height"] <= size[1]
        assert page.locator("button:visible, input:visible").count() == 0
        press(page, ".heat a")
        assert (page.url.rpartition("#")[2], len(listed(page))) == ("queries", 10)


@pytest.mark.parametrize("case", ["hostile", "places"])
def test_the_script_draws_the_worst_queries_as_the_page_holds_them(browser, tmp_path, case):
    texts = []
    for scripts in (False, True):
        with opened(browser, tmp_path / "report.html", page_of(case), scripts=scripts) as page:
            texts.append("".join(page.locator("#lists").inner_text().split()))
    assert texts[0] == texts[1] != ""


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_any_query_is_found_by_keyboard(browser, tmp_path, size):
    run = make_run(noise=1.6).with_names()
    names, ids = run.query.columns["image"], run.query.columns["id"]
    order = run.distances()[33].argsort()
    order = order[(run.labels[1] != ids[33])[order] | (run.labels[3] != run.labels[2][33])[order]]
    with opened(browser, tmp_path / "report.html", run.audit().to_html(), size) as page:
        page.keyboard.press("/")
        page.keyboard.type("07")
        assert sorted(listed(page)) == sorted(names[ids == 7])
        page.keyboard.press("Control+a")
        page.keyboard.insert_text(f"query/{names[33]}")
        shown = page.locator("#lists .strip > .tiles .name").all_text_contents()
        assert shown[:11] == [names[33], *run.gallery.columns["image"][order[:10]]]
        # The address holds the view.
        page.reload()
        assert listed(page) == [names[33]]
        press(page, "#clear")
        page.select_option("[name=sort]", "row")
        press(page, ".pages [data-step='1']")
        assert listed(page) == names[10:20].tolist()
        page.select_option("[name=show]", "missed")
        assert page.inner_text("#count") == f"{round(60 * (1 - run.naive()['rank-1']))} queries"
        page.select_option("[name=camera]", "2")
        assert all("_c2s" in name for name in listed(page))


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_breakdowns_lead_to_their_queries_worst_first(browser, tmp_path, size):
    breakdowns = report_of("flawed").breakdowns
    group = breakdowns["failures"]["groups"][0]
    slices = {"camera-pairs-4": breakdowns["camera-pairs"][4], "losses-0": breakdowns["losses"][0]}
    slices |= {"failures-0": group, "time-gaps-1": breakdowns["time-gaps"][1]}
    with opened(browser, tmp_path / "report.html", page_of("flawed"), size) as page:
        assert page.locator(".clusters li").first.locator("img").count() == min(group["queries"], 8)
        for key, each in slices.items():
            press(page, f"[data-state='view={key}']")
            assert page.inner_text("#count").endswith(f": {each['queries']} queries")
            assert 0 <= page.locator("#count").bounding_box()["y"] < size[1]
            aps = [float(text.split()[1]) for text in page.locator(".standing").all_text_contents()]
            assert aps == sorted(aps)
        dot = page.locator(".map circle.group0").last
        name = dot.text_content()
        dot.dispatch_event("click")
        assert listed(page) == [name]


def test_a_place_report_leads_from_a_miss_on_the_ground_to_its_list(browser, tmp_path):
    report = report_of("places")
    with opened(browser, tmp_path / "report.html", page_of("places"), PHONE) as page:
        spots = page.locator(".ground a")
        wrong = [int(text.split()[0]) for text in spots.all_text_contents()]
        assert sum(wrong) == round(80 * (1 - report.audited.metrics["recall@1"]))
        spots.last.click()
        assert len(listed(page)) == wrong[-1]
        assert re.search(r"1 wrong\s+\d[\d.]* k?m away|another area", page.inner_text("#lists"))


def test_hostile_names_stay_text_and_a_finding_shows_all_of_its_pictures(browser, tmp_path):
    run = make_run(people=12, gallery=7)
    odd = [
        "<img src=x onerror=alert(1)>",
        "a b#c?d%41",
        "\"'&amp;",
        "javascript:alert(1)",
        "\x1b\u202e",
        "größe",
    ]
    odd = odd if os.name == "posix" else ["a b#c%41", "größe"] * 3
    for name, side in run.sides.items():
        side.columns["id"] = np.array([f"</script><!--{HOSTILE[0]}{each}" for each in side.columns["id"]])
        side.columns["image"] = [
            f"{odd[row % 6]}/{odd[row % 5]}{name}{row}.png" for row in range(len(side.features))
        ]
        for row, image in enumerate(side.columns["image"]):
            (tmp_path / image).parent.mkdir(exist_ok=True)
            pixels = np.random.default_rng([row, len(name)]).integers(0, 255, (32, 16, 3), np.uint8)
            Image.fromarray(pixels).save(tmp_path / image)
    values = [f"{HOSTILE[0]}{row}" for row in range(84)]
    finding = reid_audit.error(
        "Look at these.", "Look.", gallery=range(83, -1, -1), details={"values": values}
    )
    report = with_finding(reid_audit.audit(run.write(tmp_path)), finding)
    (tmp_path / "out").mkdir()
    with opened(browser, tmp_path / "out/report.html", report.to_html(folder=tmp_path / "out")) as page:
        card = page.locator(".finding", has_text="Look at these.")
        card.locator("summary").press("Enter")
        card.locator(".tile").nth(83).wait_for()
        assert card.locator(".gap").all_text_contents() == values
        names = [printable(each.partition("/")[2]) for each in run.gallery.columns["image"]]
        assert card.locator(".name").all_text_contents() == names[::-1]
        assert card.locator("img").evaluate_all(_LOADED_WIDTHS) == [16] * 84
        assert card.locator("img").first.bounding_box()["height"] > 190
        page.fill("[name=search]", run.query.columns["id"][0])
        assert len(listed(page)) == 2


def test_a_wide_table_shows_that_it_scrolls(browser, tmp_path):
    source = make_run(cameras=15, gallery=15).audit().to_html()
    with opened(browser, tmp_path / "report.html", source, PHONE) as page:
        assert page.locator(".sideways").is_visible()
        page.set_viewport_size({"width": 1366, "height": 768})
        page.locator(".sideways").wait_for(state="hidden")


def test_the_explorer_works_in_a_notebooks_frame(browser, tmp_path):
    report = report_of("matrix")
    with opened(browser, tmp_path / "notebook.html", report._repr_html_()) as page:
        frame = page.frame_locator("iframe")
        frame.locator(".heat a").first.click()
        assert frame.locator("#count").inner_text().startswith("From camera 1 to camera 2")


def test_the_signature_is_copied(browser, tmp_path):
    with opened(browser, tmp_path / "report.html", page_of("matrix")) as page:
        press(page, "[data-copy=signature]")
        page.get_by_text("Copied").wait_for()
        page.keyboard.press("/")
        page.keyboard.press("Control+v")
        assert page.input_value("[name=search]") == report_of("matrix").audited.signature


def test_the_page_follows_the_colour_scheme_and_prints_light(browser):
    page = browser.new_page()
    page.set_content(page_of("flawed"))

    def brightness(**media):
        page.emulate_media(**media)
        return int(page.evaluate(r"getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]"))

    assert brightness(color_scheme="light") > 200 > 50 > brightness(color_scheme="dark")
    assert brightness(color_scheme="dark", media="print") == 255
