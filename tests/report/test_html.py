import pickle
import re
from html.parser import HTMLParser

import naive
import numpy as np
import pytest
from experiments import cli, make_run
from report_cases import CASES, HOSTILE, page_of, report_of, sample

import reid_audit
from reid_audit.report.rendering.plain_text import printable


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(re.sub("<style>.*?</style>", "", source, flags=re.DOTALL))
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
    assert "script" not in dict(page.tags)
    links = [each[name] for _, each in page.tags for name in ("src", "href") if name in each]
    assert all(link.startswith("data:") for link in links)
    drawn = " ".join(each.get(name, "") for _, each in page.tags for name in ("d", "cx", "cy", "y", "style"))
    assert not re.search("nan|inf|None", drawn)
    assert len(page_of(case)) < 1_000_000


def test_the_parts_stand_in_order():
    text = Page(page_of("flawed").partition("<body>")[2]).text
    parts = [
        "query_features.npy",
        "FAIL",
        "Claimed",
        "Audited",
        "Strict",
        "What moves",
        "for the paper",
        "Findings",
    ]
    parts += [
        "CMC curve",
        "Spread of AP",
        "Match against",
        "by camera pair",
        "mAP by time gap",
        "Mean similarity",
    ]
    parts += ["Rank-1 failures", "Where the mAP is lost", "The worst queries"]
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
    assert Page(named).text.count(".jpg") == Page(page_of("flawed")).text.count(".jpg") > 20
    assert cli(
        "run", report.experiment, "--thumbnails", "--format", "json", "--html", tmp_path / "a.html"
    ).stdout
    assert (tmp_path / "a.html").read_text(encoding="utf-8") == page_of("flawed")


def test_strips_are_the_worst_queries_under_the_protocol():
    run = make_run(noise=1.7, junk=30)
    strips, (query_ids, gallery_ids, *cameras) = run.audit().illustrate([], False).strips, run.labels
    assert [each.ap for each in strips] == sorted(each.ap for each in strips) != []
    for strip in strips:
        row = int(strip.query.name.removeprefix("row "))
        order = run.distances()[row].argsort()
        order = order[naive.market_rule(query_ids[row], cameras[0][row], gallery_ids, cameras[1])[order]]
        hits = gallery_ids[order] == query_ids[row]
        assert [(tile.name, hit) for tile, hit in strip.top] == [
            (f"row {order[at]}", hits[at]) for at in range(5)
        ]
        assert (strip.first_rank, strip.first_match.name) == (
            hits.argmax() + 1,
            f"row {order[hits.argmax()]}",
        )
        assert strip.ap == pytest.approx(naive.step_ap(hits))


def test_the_histogram_holds_true_similarities():
    run = make_run(noise=1.2)
    query_ids, gallery_ids, query_cameras, gallery_cameras = run.labels
    spread, same = run.audit().illustrate([], False).scores, query_ids[:, None] == gallery_ids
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
    assert "sandbox" in attributes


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
