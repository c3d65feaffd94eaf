import json
import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from experiments import cli, make_run
from report_cases import CASES, HOSTILE, page_of, report_of, sample, with_finding

import reid_audit
from reid_audit.report.rendering import html, tiles
from reid_audit.report.rendering.plain_text import printable


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(re.sub("<(style|script).*?</\\1>", "", source, flags=re.DOTALL))
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_experiment_gives_a_whole_offline_page(case):
    report, page = report_of(case), Page(page_of(case))
    assert report.exit_code in (0, 1)
    assert printable(report.headline) in page.text
    assert report.audited.signature in page.text
    assert page_of(case).count("<script") == 2
    links = [each[name] for _, each in page.tags for name in ("src", "href") if name in each]
    assert all(link.startswith(("data:", "#")) for link in links)
    drawn = " ".join(
        each.get(name, "") for _, each in page.tags for name in ("d", "cx", "cy", "y", "x", "width")
    )
    assert not re.search("nan|inf|None", drawn)
    assert len(page_of(case)) < 2_000_000


def test_the_parts_stand_in_order():
    text = Page(page_of("flawed").partition("</header>")[2]).text
    parts = ["FAIL", "Cause", "Remedy", "Claimed", "Audited", "Strict", "query_features.npy", "What moves"]
    parts += ["the paper", "Passed", "Where the mAP is lost"]
    parts += ["by camera pair", "Rank-1 failures", "CMC curve", "Spread of AP", "Match against"]
    parts += ["mAP by time gap", "Mean similarity", "The worst 10 queries"]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_users_text_stays_text():
    page = Page(page_of("hostile"))
    assert all(printable(each) in page.text for each in HOSTILE)
    assert "\x1b" not in page_of("hostile")
    assert f"Remedy {printable(' '.join(HOSTILE))}" in page.text
    assert "<code>time</code> column" in page_of("hostile")


def test_a_figure_with_errors_is_not_offered_for_publishing():
    run = make_run()
    assert "the one to publish" in run.audit().to_html()
    run.query.features[:5] = np.nan
    report = run.audit(fail_on="never")
    assert report.exit_code == 0
    assert "the one to publish" not in report.to_html()


def test_pictures_appear_only_when_asked_for(tmp_path):
    report = report_of("flawed")
    named = report.to_html()
    assert "data:image" not in named
    assert "data:image/jpeg" in page_of("flawed")
    assert "<img" not in named
    assert Page(named).text.count(".jpg") == Page(page_of("flawed")).text.count(".jpg") > 20
    assert cli(
        "run", report.experiment, "--thumbnails", "--format", "json", "--html", tmp_path / "a.html"
    ).stdout
    assert (tmp_path / "a.html").read_text(encoding="utf-8") == report.to_html(True, tmp_path)


def data_of(source):
    return json.loads(re.search('id="data">(.*?)</script>', source)[1])


def test_thumbnails_are_bounded_and_counted(monkeypatch):
    monkeypatch.setattr(tiles, "MOST_THUMBNAILS", 25)
    source = report_of("flawed").to_html(thumbnails=True)
    assert sum(len(side["pictures"]) for side in data_of(source)["images"].values()) == 25
    assert "This file holds 25 pictures" in source


def test_pictures_on_disk_are_linked_by_relative_paths(tmp_path):
    source = report_of("flawed").to_html(folder=tmp_path)
    links = [each["src"] for tag, each in Page(source).tags if tag == "img"]
    assert len(links) > 100
    assert all(link.startswith("./") and (tmp_path / link).is_file() for link in links)
    assert "data:image" not in source


def test_a_page_that_would_be_too_large_keeps_the_worst_queries_and_says_so(monkeypatch):
    report = make_run(people=200, noise=1.5).with_names().audit()
    whole = data_of(report.to_html())["lists"]["rows"]
    monkeypatch.setattr(html, "MOST_BYTES", len(report.to_html()) + 195_000)
    source = report.to_html()
    kept = data_of(source)["lists"]["rows"]
    assert 100 < len(kept) < len(whole) == 400
    assert kept == whole[: len(kept)]
    assert f"only the worst {len(kept)} of 400 queries" in source


def test_a_finding_shows_its_values_in_its_own_order():
    rows = reid_audit.note("Rows.", "Look.", [7], [9, 2], details={"values": ["first", "second", "third"]})
    pairs = reid_audit.note("Pairs.", pairs=[(("gallery", 5), ("query", 1))], details={"values": ["alike"]})
    text = Page(with_finding(with_finding(report_of("matrix"), rows), pairs).to_html()).text
    assert re.search("query row 7 first .*? gallery row 9 second .*? gallery row 2 third", text)
    assert re.search("gallery row 5 .*? query row 1 .*? alike", text)


def test_times_and_distances_are_readable():
    text = Page(page_of("broken-rows")).text
    assert "2023-11-14 22:13:20 UTC" in text
    assert re.search(r"\d (h|min) (later|earlier)", text)
    assert re.search(r"\b\d+ m away", Page(page_of("places")).text)


def test_a_claim_in_fractions_is_shown_in_percent_like_the_rest():
    run = make_run(noise=1.5)
    claimed = run.audit(ap="trapezoid").audited.metrics["mAP"]
    text = Page(run.audit(claim={"mAP": f"{claimed:.6f}"}).to_html()).text
    assert f"The claim of mAP {100 * claimed:.4f}" in text
    assert "mAP 0." not in text.replace("mAP 0.0", "")


def test_the_explorer_says_which_trial_it_shows(tmp_path):
    for seed in range(2):
        make_run(seed, noise=1.5).write(tmp_path / f"trial{seed}")
    assert "Queries of trial0, the first of 2 trials" in Page(reid_audit.audit(tmp_path).to_html()).text


def test_the_histogram_holds_true_similarities():
    run = make_run(noise=1.2)
    query_ids, gallery_ids, query_cameras, gallery_cameras = run.labels
    spread, same = run.audit().illustrate().scores, query_ids[:, None] == gallery_ids
    middles = spread.low + (np.arange(32) + 0.5) / 32 * (spread.high - spread.low)
    for shares, pairs in (
        (spread.matches, same & (query_cameras[:, None] != gallery_cameras)),
        (spread.others, ~same),
    ):
        assert middles @ shares == pytest.approx(-run.distances()[pairs].mean(), abs=0.01)


def test_a_finding_shows_the_rows_of_the_users_file():
    run = make_run().with_names()
    run.gallery += run.gallery[:3]
    text = Page(run.audit().to_html()).text
    assert re.search(rf"gallery row 181 [^.]*{run.gallery.columns['image'][1]}", text)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            {},
            "cosine similarity; we use non-interpolated AP and first-match CMC; "
            "matches from the query's camera",
        ),
        ({"protocol": "layumi"}, "trapezoidal AP"),
        ({"rerank": True}, "with k-reciprocal re-ranking (k1 = 20, k2 = 6, lambda = 0.3)"),
        ({"metric": "euclidean", "unmatched": "zero"}, "counted as misses"),
    ],
)
def test_the_sentence_follows_the_protocol(settings, words):
    run = make_run(noise=0.3)
    run.query.columns["id"][0] = 99
    assert words in Page(run.audit(**settings).to_html()).text


def test_a_notebook_gets_the_page_in_a_frame():
    ((tag, attributes),) = Page(report_of("hostile")._repr_html_()).tags
    assert (tag, attributes["srcdoc"]) == ("iframe", page_of("hostile"))
    assert attributes["sandbox"] == "allow-scripts"


def test_a_report_survives_pickling():
    report = sample("flawed")
    copy = pickle.loads(pickle.dumps(report))
    assert copy.to_dict() == report.to_dict()
    assert "by camera pair" in copy.to_html()


def test_a_prediction_file_gives_strips_but_no_scores(reference_data):
    predictions = reference_data / "msls-amman-predictions" / "im2im.csv"
    text = Page(reid_audit.audit(reference_data / "msls-amman", predictions=predictions).to_html()).text
    assert all(words in text for words in ("By day and night", "Night queries cost", " m away"))
    assert "Match against non-match" not in text


def test_the_market_page_is_small(reference_data):
    page = reid_audit.audit(reference_data / "market-osnet").to_html()
    assert len(page.encode()) < 2_000_000
    assert "Camera 6 costs" in page
