import json
import random
from contextlib import suppress

import pytest
from checkout import ROOT

from reid_audit.errors import InputError
from reid_audit.formats.figures.claim_files import read_claim


@pytest.fixture
def read(tmp_path):
    def read(text, name="claim.json"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_claim(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "text",
    [
        '{"mAP": 72.3, "rank-1": 88.1}',
        '\ufeff{"model": "osnet", "epoch": 60, "map": "72.3%", "Rank@1": " 88,1 ", "mINP": null}',
        '{"epoch": 60, "metrics": {"mAP": 0.723, "top1": 0.881}, "config": {"lr": 0.1}}',
        '{"mAP": 72.3, "cmc": {"1": 88.1}, "best": {"mAP": 75.0}, "reranked": {"mAP": 80.0}}',
        '{"metrics": {"mAP": 72.3, "cmc": [88.1, 90.0]}}',
        '{"mAP": 72.3, "rank-1": 88.1, "cmc": [88.0971]}',
        '{"testMAP": 72.3, "test/rank_1": 88.1, "best_mAP": 75.0}',
        '{"mAP": {"mean": 72.3, "std": 1.2}, "recall": {"1": 88.1}}',
        '{"run": {"results": {"mAP (%)": 72.3, "rank1_acc": 88.1}}}',
        '[{"mAP (%)": 72.3, "Rank-1 (%)": 88.1}]',
        '{"loss": 0.3}\n{"mAP": 50.0}\n{"mAP": 72.3, "Rank-1": 88.1}\n',
    ],
)
def test_claims_as_people_write_them(read, text):
    assert read(text).metrics == {"mAP": 0.723, "rank-1": 0.881}


@pytest.mark.parametrize("text", ["mAP,Rank-1\n72.3,88.1\n", "metric;value\nmAP;72,3\nrank-1;88,1\n"])
def test_tables(read, text):
    assert read(text, "results.csv").metrics == {"mAP": 0.723, "rank-1": 0.881}


def test_a_report_of_the_first_release_keeps_all_its_figures():
    path = ROOT / "tests/fixtures/release-0.1.0/report.json"
    claim = read_claim(path)
    assert claim.metrics == pytest.approx(json.loads(path.read_text())["audited"]["metrics"], abs=1e-6)
    assert claim.unread == ()


def test_trailing_zeros_count(read):
    figures = read('{"mAP": 72.30, "rank-1": 88}').figures
    assert [figure.last_digit for figure in figures.values()] == pytest.approx([1e-4, 1e-2])


def test_a_curve_gives_the_usual_ranks(read):
    curve = json.dumps({"cmc": [rank / 100 for rank in range(1, 51)]})
    assert read(curve).metrics == {"rank-1": 0.01, "rank-5": 0.05, "rank-10": 0.1, "rank-20": 0.2}
    assert read('{"ranks": [1, 5], "cmc": [0.5, 0.7]}').metrics == {"rank-1": 0.5, "rank-5": 0.7}


def test_logs_and_fast_reid_metrics(read):
    assert read("mAP: 72.3%\n", "test.log").metrics == {"mAP": 0.723}
    line = '{"Rank-1": 0.9, "iteration": 9, "mAP": 0.5, "mINP": 0.1}\n'
    assert read(line, "metrics.json").metrics["mAP"] == 0.005
    with pytest.raises(InputError, match="no result"):
        read("Loss: 0.3\n", "train.log")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"model": "osnet"}', "no metric"),
        ("[72.3, 88.1]", "not a JSON object"),
        ('{\n"mAP": 72.3,\n"rank-1" 88}', "line 3 is not valid JSON"),
        ('{"mAP": NaN}', "not a number"),
        ('{"mAP": [72.3, 0.2]}', "not a single number"),
        ('{"mAP": {"a": 72.3}, "rank-1": 88.1}', "not a single number"),
        ('{"mAP": 72.3, "mAP": 70.0}', "twice"),
        ("[" * 40 + "]" * 40, "32 levels"),
        ("[" * 100_000, "32 levels"),
        (" " * 5_000_000, "limit of 4 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_messages_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_damaged_files_give_a_claim_or_a_message(read):
    generator = random.Random(0)
    pieces = ["{", "}", "[", "]", '"', ",", "null", "true", "[1]", "{}", "1e999", "9" * 400, '"cmc"', ""]
    text = '{"metrics": {"mAP": 72.3, "cmc": [88.1, 90], "ranks": [1, 5]}, "a/top1": 1, "cmc": {"5": 0.9}}'
    for _ in range(1500):
        at = generator.randrange(len(text))
        damaged = text[:at] + generator.choice(pieces) + text[at + generator.choice([0, 1, 2, 4, 10, 99]) :]
        with suppress(InputError):
            assert read(damaged).figures


def test_an_unknown_key_under_cmc_is_not_understood(tmp_path):
    (tmp_path / "claim.json").write_text('{"mAP": 72.3, "cmc": {"1": 88.1, "hit@3": 99.5}}')
    assert read_claim(tmp_path / "claim.json").unread == ("hit@3",)


def test_an_unknown_whole_number_is_not_understood_or_is_listed_as_unused(read):
    claim = read('{"mAP": 72.3, "Rnak1": 90, "identities": 75, "stride": 16, "epoch": 60}')
    assert (claim.unread, claim.unused) == (("Rnak1",), ("claim.json:identities", "claim.json:stride"))
