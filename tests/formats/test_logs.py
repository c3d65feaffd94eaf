import io
import random

import pytest
from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.table import Table

from reid_audit.formats.figures.logs import MAX_RESULTS, read_log

TORCHREID = """##### Evaluating market1501 (source) #####
Normalzing features with L2 norm ...
Computing distance matrix with metric=euclidean ...
** Results **
mAP: 71.2%
CMC curve
Rank-1  : 88.3%
Rank-10 : 96.9%
"""
TABLE = """\x1b[36m| Dataset    | Rank-1   | Rank-10   | mAP   | mINP   | metric   | TPR@FPR=1e-04 |
|:-----------|:---------|:----------|:------|:-------|:---------|:--------------|
| DukeMTMC   | 0.80     | 0.90      | 0.50  | 0.10   | 0.65     | 0.2           |
| Market1501 | 88.30    | 96.90     | 71.20 | 40.50  | 79.75    | 0.5           |\x1b[0m
"""
TRANSREID = "".join(
    f"2024-01-02 03:04:05,678 transreid.test INFO: {line}\n"
    for line in ["mAP: 71.2%", "CMC curve, Rank-1  :88.3%", "CMC curve, Rank-10 :96.9%"]
)
BASELINE = TRANSREID.replace("transreid.test", "reid_baseline.inference")
OPEN_REID = """Mean AP: 71.2%
CMC Scores    allshots      cuhk03  market1501
  top-1          45.6%       73.4%       88.3%
  top-10         55.6%       83.4%       96.9%
"""
LAYUMI = "Rank@1:0.883000 Rank@5:0.951000 Rank@10:0.969000 mAP:0.712000\n"
CLOTHES = (
    "Computing CMC and mAP{}\nResults --------------------\n"
    "top1:88.3% top5:90.2% top10:96.9% top20:97.4% mAP:71.2%\n--------------------\n"
)
CROSS_MODAL = "{}:   Rank-1: 88.30% | Rank-5: 90.10% | Rank-10: 96.90%| mAP: 71.20%| mINP: 34.90%\n"
LOGS = {
    "torchreid, market1501": TORCHREID,
    "fast-reid, Market1501": TABLE,
    "fast-reid": '{"Rank-1": 88.3, "Rank-10": 96.9, "iteration": 9, "lr": 0.1, "mAP": 71.2, "mINP": 4.5}\n',
    "TransReID or CLIP-ReID": TRANSREID,
    "strong baseline": BASELINE,
    "AGW": "reid_baseline INFO: mINP: 40.5%\n" + BASELINE,
    "open-reid": OPEN_REID,
    "layumi": LAYUMI,
    "layumi, multi-query": LAYUMI + "multi " + LAYUMI,
    "layumi, re-ranked": LAYUMI + LAYUMI.replace("Rank@", "top"),
    "Simple-CCReID, general": CLOTHES.format(""),
    "Simple-CCReID, same-clothes": CLOTHES.format(" only for the same clothes setting"),
    "Simple-CCReID, clothes-changing": CLOTHES.format("") + CLOTHES.format(" only for clothes-changing"),
    "cross-modal baseline, POOL, average of all trials": (
        "All Average:\n" + CROSS_MODAL.format("FC") + CROSS_MODAL.format("POOL")
    ),
    "plain": "mAP: 71.2%  Rank-1: 88.3%  Rank-10: 96.9%  (n=3368)\n",
}
EXPECTED = {"mAP": 0.712, "rank-1": 0.883, "rank-10": 0.969}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "log.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(path)

    return read


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", LOGS)
def test_formats(read, name, ending):
    claim = read(b"\xff 50%\r100%\n" + LOGS[name].replace("\n", ending).encode())
    assert claim.source.endswith(f"({name})")
    assert EXPECTED.items() <= claim.metrics.items()


@pytest.mark.parametrize(
    "text",
    [
        "Rank-1: 88.3\nRank-10: 96.9\nmAP: 71.2",
        "mAP (%): 71.2\nRank-1 acc: 88.3\nRank 10 accuracy: 96.9\n",
        "val/mAP=0.712 rank1_acc=0.883 test_top10=0.969 epoch=3 time=1.5",
        "AP:71.2 recall_at_1 88.3 Recall@10:96.9",
        "val loss: 0.2 R@1: 88.3 R@10: 96.9\nmAP: 71.2",
        "| mAP | 71.2 |\n| Rank-1 | 88.3 |\n| Rank-10 | 96.9 |\n",
        "mAP     Rank-1   Rank-10\n71.2    88.3     96.9\n",
        "mean: mAP 71.2 Rank-1 88.3 Rank-10 96.9\nstd: mAP 1.2 Rank-1 1.3 Rank-10 0.9\n",
        "mAP/Rank-1/10: 71.2/88.3/96.9",
        "mAP on test set: 7.12e+01\nRank-1 matching rate: 88.3\nRank-10 is 96.9\n",
        "mAP: .712 R1: .883 R10: .969",
        "mAP = 0.712,\tr1 precision = 0.883,\tr10 precision = 0.969",
        "{'val_mAP': np.float64(0.712), 'rank1': tensor(0.883), 'rank10': 0.969}",
        "model_best.pth: mAP 71,2 % R@1 88,3 % R@10 96,9 %",
        "mAP: 71.2 (best: 75.0) Rank-1: 88.3 (best: 90.0) Rank-10: 96.9",
        "epoch 9 loss: 0.2 mAP: 71.2 Rank-1: 88.3 Rank-10: 96.9 best mAP: 75.0",
        "Mean AP: 71.2%\nCMC Scores:\n  top-1     88.3%\n  top-10    96.9%\n",
        "mAP\N{FULLWIDTH COLON}71.2% Rank-1\N{FULLWIDTH COLON}88.3% Rank-10\N{FULLWIDTH COLON}96.9%",
        "train_mAP: 99.1 train_rank1: 99.9 val_mAP: 71.2 val_rank1: 88.3 val_rank10: 96.9",
        "test/mAP: 71.2 test/rank1: 88.3 test/rank10: 96.9 train/mAP: 99.1 train/rank1: 99.9",
        "".join(line * 2 for line in TRANSREID.splitlines(True)),
    ],
)
def test_other_spellings(read, text):
    claim = read(text)
    assert (claim.metrics, claim.earlier, claim.unread) == (EXPECTED, (), ())


@pytest.mark.parametrize(
    "line",
    [
        "Epoch[1] Iteration[20/186] Loss: 8.1, Acc: 0.01, Base Lr: 3.5e-06",
        "Epoch 3 Loss 0.31 top1: 95.2% top5: 99.0%",
        " * Finished epoch  10  model mAP: 71.2%  best: 72.0% *",
        "==> Best Rank-1 89.0%, achieved at epoch 40",
        "best_rank-1: 89.0 best_mAP: 72.0",
        "Best results:\nmAP: 72.0%\nRank-1: 89.0%",
        "Namespace(top1=0.5, map=0.1)",
        "MAP: 1\nRANK: 0\nranks: [1, 5]",
        "rank 1: 500 images\nrank 1: 12.5 s",
        "Rank-1/mAP: 88.3/71.2/3",
        "mAP@0.5: 0.61",
        "maps/top1.jpg 5",
        "Train mAP: 99.1 Rank-1: 99.9",
    ],
)
def test_lines_that_are_not_results(read, line):
    assert read(line + "\n") is None
    assert read(TRANSREID + line + "\n").metrics == EXPECTED


def test_digits_units_lines_and_hints(read):
    claim = read("10%\r20%\n" + TABLE)
    assert claim.source == "log.txt, line 5 (fast-reid, Market1501)"
    assert claim.figures["mAP"].last_digit == pytest.approx(1e-4)
    assert claim.earlier[0].metrics["mAP"] == 0.005
    assert read(TORCHREID).hints == ("euclidean distance", "normalised features")
    assert read("TEST:\n  RE_RANKING: True\n" + TRANSREID).hints == ("config sets RE_RANKING to True",)


def test_datasets_in_one_json_line_stay_apart(read):
    claim = read(
        '{"A/Rank-1": 0.8, "A/mAP": 0.5, "A/mINP": 0.1, '
        '"B/Rank-1": 0.9, "B/mAP": 0.6, "B/mINP": 0.2, "iteration": 9}\n'
    )
    assert claim.source.endswith("(fast-reid, B)")
    assert [claim.earlier[0].metrics["mAP"], claim.metrics["mAP"]] == [0.005, 0.006]


@pytest.mark.parametrize("name", LOGS)
def test_a_log_cut_anywhere_never_gives_a_wrong_figure(read, name):
    whole = read(LOGS[name])
    printed = {pair for claim in (whole, *whole.earlier) for pair in claim.metrics.items()}
    for length in range(len(LOGS[name])):
        claim = read(LOGS[name] + LOGS[name][:length])
        assert set(claim.metrics.items()) <= printed, LOGS[name][:length]


def test_results_cut_midway_are_not_merged(read):
    first, *rest = TRANSREID.splitlines(True)
    claim = read(TRANSREID + first.replace("71.2", "50.0"))
    assert (claim.metrics, claim.earlier[0].metrics) == ({"mAP": 0.5}, EXPECTED)
    assert read("".join(rest) + first).metrics == {"mAP": 0.712}


def test_other_lines_inside_a_result_do_not_split_it(read):
    first, *rest = TRANSREID.splitlines(True)
    assert read(first + "saving checkpoint\n" + "".join(rest)).metrics == EXPECTED
    assert read("Rank-1: 88.3\nsaved\nRank-10: 96.9\nsaved\nmAP: 71.2\n").metrics == EXPECTED
    assert read("mAP: 10.0\nepoch 2\nRank-1: 88.3\nRank-10: 96.9\nmAP: 71.2\n").metrics == EXPECTED


@pytest.mark.parametrize(
    ("text", "unread"),
    [
        ("mAP: 71.2 Rank-1: 88.3 nDCG: 0.91\n", "nDCG"),
        ("mAP: 71.2\nF1-score: 80.1\nRank-1: 88.3\n", "F1-score"),
        ("mAP: 71.2 rerank_mAP: 80.0\n", "rerank_mAP"),
        ("mAP: 71.2\nRank-1 after fusion: 88.3\n", "Rank-1 after fusion"),
        ("mAP: 71.2\nrecall@5m: 88.3\n", "recall@5m"),
        ("mAP: 71.2\nfused_rank5: 88.3\n", "fused rank-5"),
        ("mAP: 71.2\nRank-1: nan\n", "Rank-1"),
        ("mAP: 71.2\nCMC: [0.883, 0.951]\n", "CMC"),
        ("| set | mAP | mAP@R |\n| a | 71.2 | 30.1 |\n", "mAP@R"),
        ("mAP: 71.2% Rank-1: 88.3", "rank-1 (cut short)"),
        ("mAP: 71.2%\n" + "waiting\n" * 500 + "Rank-1: 88.3%\n", "mAP (further up)"),
    ],
    ids=lambda value: value[:25],
)
def test_figures_that_are_not_understood_are_named(read, text, unread):
    assert read(text).unread == (unread,)


def test_any_metric_of_the_table_is_read(read):
    assert read("TAR@FAR=0.01: 60.2%\nAUC: 91.0%\n").metrics == {"tar@0.01": 0.602, "auc": 0.91}
    # fast-reid leaves these as fractions among its percents.
    assert read(TABLE).metrics["tar@0.0001"] == 0.5


def test_a_whole_number_counts_inside_a_result(read):
    assert read("mAP: 71.2\nRank-1: 99\n").metrics == {"mAP": 0.712, "rank-1": 0.99}


def test_the_average_over_trials_is_the_claim(read):
    trial = TRANSREID + "transreid INFO: rank_1:0.883, rank_5 0.951 : trial : 0\n"
    claim = read(trial * 2 + "transreid INFO: sum_rank_1:80.1%, sum_rank_5 95.0%\n")
    assert (claim.metrics, claim.unread) == ({"rank-1": 0.801, "rank-5": 0.95}, ())
    assert "average of all trials" in claim.source
    assert [each.metrics for each in claim.earlier[:2]] == [EXPECTED, {"rank-1": 0.883, "rank-5": 0.951}]
    both = CROSS_MODAL.format("FC") + CROSS_MODAL.format("POOL")
    claim = read(f"Test Trial: 0\n{both}All Average:\n{both.replace('71.20', '70.00')}")
    assert [each.metrics["mAP"] for each in (*claim.earlier, claim)] == [0.712, 0.712, 0.7, 0.7]


def test_patch_netvlad_has_a_result_for_each_stage(read):
    stages = {"NetVLAD": {1: 0.5, 5: 0.6}, "PatchNetVLAD": {1: 0.7, 5: 0.8}}
    lines = (
        f"====> Recall {name}@{k}: {value:.4f}\n" for name in stages for k, value in stages[name].items()
    )
    claim = read("".join(lines))
    assert {each.label: each.metrics for each in (claim, *claim.alternatives)} == {
        name: {f"rank-{k}": value for k, value in recalls.items()} for name, recalls in stages.items()
    }


def test_openvprlab_has_a_result_for_each_data_set(read):
    table = Table("Dataset", "R@1", "R@5", box=box.SIMPLE)
    table.add_row("msls-val", "0.80", "0.90")
    table.add_row("pitts30k-val", "92.10", "98.00")
    console = Console(file=io.StringIO(), force_terminal=True)
    console.print(Panel(table, expand=False, title="Recall@k Performance"))
    claim = read(console.file.getvalue())
    assert claim.source.endswith("(OpenVPRLab, pitts30k-val)")
    assert claim.metrics == {"rank-1": 0.921, "rank-5": 0.98}
    assert [each.metrics for each in claim.alternatives] == [{"rank-1": 0.008, "rank-5": 0.009}]


def test_long_logs(read):
    claim = read("mAP: " * 100_000 + "\n" + "mAP: 10.0\n" + LAYUMI * (MAX_RESULTS + 5))
    assert len(claim.earlier) == MAX_RESULTS - 1
    assert claim.source == f"log.txt, line {MAX_RESULTS + 7} (layumi)"


@pytest.mark.parametrize("name", LOGS)
def test_damaged_logs_give_a_claim_or_none(read, name):
    generator = random.Random(0)
    for _ in range(100):
        damaged = bytearray(LOGS[name].encode())
        for _ in range(3):
            at = generator.randrange(len(damaged))
            damaged[at : at + generator.randrange(6)] = generator.choices(b"\n\r|%.,:e- 09\xff\0", k=2)
        claim = read(damaged)
        assert claim is None or claim.figures


@pytest.mark.parametrize(
    ("file", "expected", "earlier"),
    [
        ("logs/transreid-test.txt", (0.819, 0.928), 0),
        ("logs/fast-reid-train.txt", (0.3941, 0.5934), 0),
        ("logs/strong-baseline-train.txt", (0.844, 0.937), 2),
        ("logs/layumi-result.txt", (0.170039, 0.329892), 2),
        ("sketch-mat/result.txt", (0.178, 0.14), 11),
    ],
)
def test_real_logs(reference_data, file, expected, earlier):
    claim = read_log(reference_data / file)
    assert (claim.metrics["mAP"], claim.metrics["rank-1"]) == expected
    assert len(claim.earlier) == earlier


def test_real_files_without_results(reference_data):
    for path in [reference_data / "logs/transreid-no-result.txt", *reference_data.glob("lists/*/*.txt")]:
        assert read_log(path) is None


def logged(tmp_path, text):
    (tmp_path / "log.txt").write_text(text, encoding="utf-8")
    return read_log(tmp_path / "log.txt")


@pytest.mark.parametrize(
    "heading", ["{}: ", "[{}] ", "=== {} ===\n", "Evaluating on {}\nExtracting\n", "dataset: {}\n"]
)
def test_headings_tell_the_data_sets_apart(tmp_path, heading):
    results = {"SPED": "R@1: 71.2, R@5: 80.1\n", "Nordland": "R@1: 50.1, R@5: 60.3\n"}
    last = logged(tmp_path, "".join(heading.format(name) + line for name, line in results.items()))
    found = {each.label: each.metrics["rank-1"] for each in (*last.alternatives, last)}
    assert found == pytest.approx({"SPED": 0.712, "Nordland": 0.501})


@pytest.mark.parametrize("first", ["Loaded weights trained on MSMT17", "Results on val", "/data/msmt17/list"])
def test_a_name_that_heads_no_result_is_no_data_set(tmp_path, first):
    last = logged(tmp_path, f"{first}\nmAP: 10.0%\nResults on Market1501\nmAP: 71.2%\n")
    assert (last.metrics, last.alternatives) == ({"mAP": 0.712}, ())


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("mAP:\n99.0", "mAP"),
        ("mAP - 99.0%", "mAP"),
        ("VR@FAR=1%: 99.0%", "VR@FAR=1%"),
        ("平均精度: 99.0%", "平均精度"),
    ],
)
def test_a_figure_in_an_unknown_form_beside_the_result_is_not_understood(tmp_path, line, name):
    assert logged(tmp_path, f"{line}\nRank-1: 88.3%\n").unread == (name,)


@pytest.mark.parametrize("name", ["TPR @ FPR=0.1%", "TAR (FAR=1e-3)", "TAR at FAR = 0.001"])
def test_a_rate_may_be_written_with_spaces(tmp_path, name):
    last = logged(tmp_path, f"mAP: 71.2%\n{name}: 27.1%\n")
    assert (last.metrics, last.unread) == (pytest.approx({"mAP": 0.712, "tar@0.001": 0.271}), ())
