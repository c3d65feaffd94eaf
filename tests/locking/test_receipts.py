"""A receipt gives its run's figures exactly, stands in for the run, and is refused when it is damaged."""

import gzip
import json
import random
from pathlib import Path

import pytest
from comparing.test_runs import noisier, places, shuffled
from experiments import make_run

import reid_audit
from reid_audit import InputError, compare, lock, verify
from reid_audit.locking.receipt_file import read_receipt

RUN = make_run(people=25, queries=3, junk=5, distractors=10).with_names()


def receipt_of(folder, **options):
    outcome = lock(folder, **options)
    assert outcome.exit_code == 0, outcome
    return max(Path("reid-audit-receipts").iterdir(), key=lambda path: path.stem.endswith(Path(folder).name))


def assert_exact(path, report):
    receipt = read_receipt(path)
    assert (receipt.metrics, receipt.signature) == (report.audited.metrics, report.audited.signature)
    assert receipt.intervals.bounds == report.sampling.intervals
    return receipt


@pytest.mark.parametrize(
    ("options", "stored"),
    [
        ({}, ""),
        ({"protocol": "layumi", "measure": "map@5,recall@1%"}, ""),
        ({"balanced": True, "ranks": (1, 3)}, ""),
        ({"cmc": "identity", "ranks": "5"}, "rank-5"),
        ({"cmc": "single-shot", "ranks": "1"}, "rank-1"),
        ({"gallery": "one-per-id", "ranks": "1"}, "mAP mINP rank-1"),
        ({"measure": "tar@0.01"}, "tar@0.01"),
    ],
)
def test_any_protocol_is_reproduced_exactly_or_said_to_be_stored(options, stored):
    folder = noisier(RUN).write("run")
    receipt = assert_exact(receipt_of(folder, **options), reid_audit.audit(folder, **options))
    assert receipt.stored_metrics == stored.split()
    (outcome,) = verify(receipts=True).runs
    assert (outcome.failures, bool(outcome.notes)) == ([], bool(stored))


def test_tied_scores_and_places():
    tied = noisier(RUN)
    for side in tied.sides.values():
        side.features = side.features.round()
    folder = tied.write("tied")
    receipt = assert_exact(receipt_of(folder, metric="dot"), reid_audit.audit(folder, metric="dot"))
    assert (receipt.trials[0].ranking.tied.size > 50, receipt.stored_metrics) == (True, [])
    reid_audit.save("streets", **places(1.0))
    assert_exact(receipt_of("streets"), reid_audit.audit("streets"))


def test_markets_receipt_is_small_and_exact(reference_data):
    path = receipt_of(reference_data / "market-osnet")
    assert path.stat().st_size < 300_000
    assert assert_exact(path, reid_audit.audit(reference_data / "market-osnet")).benchmark.id == "market1501"


@pytest.mark.parametrize("dropped", [(), ("image",)])
def test_a_receipt_gives_the_paired_test_of_its_run(dropped):
    base, ours = noisier(RUN).without(*dropped).write("base"), shuffled(RUN.without(*dropped)).write("ours")
    (live,) = compare(base, ours).pairs
    for sources in ((receipt_of(base), ours), (receipt_of(base), receipt_of(ours))):
        (pair,) = compare(*sources).pairs
        assert (pair.comparable, pair.p, pair.interval) == (True, live.p, live.interval)
    assert live.significant
    assert compare(receipt_of(base), make_run(people=12).write("other")).exit_code == 1


def test_a_receipt_holds_no_names_or_paths():
    text = gzip.decompress(receipt_of(RUN.write("secret")).read_bytes()).decode()
    assert not any(word in text for word in ("secret", ".jpg", "_c1s1"))


def in_trial(**changes):
    def change(document):
        trial = document["trials"][0]
        trial.update({name: each(trial[name]) for name, each in changes.items()})

    return change


def with_endless_work(document):
    document["metrics"] += [f"rank-{each}" for each in range(30, 900)]
    document["trials"][0]["before"][-1] = 10**7


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    root = tmp_path_factory.mktemp("locked")
    lock(RUN.write(root / "run"), file=root / "reid-audit.lock")
    return (root / "reid-audit-receipts/run.receipt").read_bytes()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda document: document.update(format=2), "format 2"),
        (lambda document: document.update(metrics=["mAP", "__import__('os')"]), "not a metric"),
        (lambda document: document.update(metrics=["mAP", "auc"]), "stored figures"),
        (lambda document: document.update(trials=[]), "damaged"),
        (with_endless_work, "too many"),
        (in_trial(before=lambda each: each[1:]), "differ in length"),
        (in_trial(before=lambda each: [0] * len(each)), "no ranked list"),
        (in_trial(before=lambda each: [*each[:-1], 10**12]), "damaged"),
        (in_trial(size=lambda each: [10**7] * len(each)), "beyond the limits"),
        (in_trial(query=lambda each: [*each[:-1], 9999]), "out of order"),
        (in_trial(weights=lambda each: [0] * len(each)), "scores no query"),
        (in_trial(weights=lambda each: [float("nan")] * len(each)), "damaged"),
        (in_trial(split=lambda each: "0" * 12), "another split"),
    ],
)
def test_an_impossible_receipt_is_refused(packed, change, words):
    change(document := json.loads(gzip.decompress(packed)))
    (path := Path("bad.receipt")).write_bytes(gzip.compress(json.dumps(document).encode()))
    with pytest.raises(InputError, match=words):
        compare(path, path)


def test_damaged_and_huge_files_are_refused(packed):
    at = random.Random(0).randrange(20, len(packed) - 10)
    flipped = packed[:at] + bytes([packed[at] ^ 1]) + packed[at + 1 :]
    huge = gzip.compress(b" " * 2**20) * 100
    for content in (b"", b"text", packed[:-20], flipped, gzip.compress(b"[" * 100_000), huge):
        (path := Path("bad.receipt")).write_bytes(content)
        with pytest.raises(InputError, match="limit of 64 MB" if content is huge else "damaged"):
            compare(path, path)
