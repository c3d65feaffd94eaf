"""Loading the user's code in a child process."""

import json
import os
import select
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

import pytest
from checkout import FIXTURES
from experiments import cli
from probes import FAULTY

from reid_audit.errors import InputError
from reid_audit.guest.probe.statements import needed_for, statements_of
from reid_audit.probing.api import probe_evaluator, probe_folder
from reid_audit.probing.process import ProbeOptions

RIGHT = (FIXTURES / "evaluators" / "plain.py").read_text()
WRONG = RIGHT.replace("(g_camids[order] == q_camids[:, None])", "False")


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def probed(target, **options):
    return probe_evaluator(target, ProbeOptions(**options))


@pytest.fixture(params=["this Python", "an old Python"])
def python(request):
    return request.getfixturevalue("old_python") if request.param == "an old Python" else None


def test_exit_codes_and_output():
    done = cli("probe", "reid_audit:evaluate_rank", "--format", "json", "--set", "max_rank=20")
    assert (done.returncode, json.loads(done.stdout)["deviations"]) == (0, [])
    done = cli("probe", f"{FAULTY}:no_camera_rule")
    assert done.returncode == 1
    assert "error   no-camera-rule" in done.stdout


def test_imports_that_it_never_uses_do_not_matter_and_nothing_is_left_behind(python):
    write(
        {
            "box/__init__.py": "import a_missing_trainer\nclass Net(a_missing_trainer.Module): pass\n",
            "box/shared.py": f"import missing_plots\nmissing_plots.use('agg')\n{RIGHT}",
            "box/fast.py": "import missing_compiler\ndef evaluate(*arguments): missing_compiler.run()\n",
            "box/metrics/sibling.py": "LIMIT = 0\n",
            "here.py": "OPTIONS = {}\n",
            "json.py": "raise SystemExit\n",
            "box/metrics/rank.py": """
import os, sibling, here
import numpy as np
from missing_library import rerank
try:
    from ..fast import evaluate
except ImportError:
    from ..shared import evaluate
here.OPTIONS["rerank"] = False

def f(distmat: rerank.Matrix, *labels):
    os.write(1, b"\\xff{")
    assert np.in1d([[1]], [np.int(1)]).ndim == 1
    return evaluate(rerank(distmat) if here.OPTIONS["rerank"] or sibling.LIMIT else distmat, *labels)

open("trained.pth", "w")
""",
        }
    )
    before = set(Path().rglob("*"))
    report = probed("box/metrics/rank.py:f", python=python)
    assert (report.passed, report.deviations) == (True, ["tie-order"])
    assert "missing_library" in report.remarks[0]
    assert set(Path().rglob("*")) == before


SETTING_UP = {
    "LIMIT = 5": True,
    "OPTIONS['k'] = 5": True,
    "OPTIONS.update(k=5)": True,
    "for key in 'ab': OPTIONS[key] = 1": True,
    "configure(5)": True,
    "@register\ndef other(): pass": True,
    "np.float = float": True,
    "sys.path.append('..')": True,
    "from helpers import *": True,
    "for epoch in range(9): np.save('model', np.add(f(), 1))": False,
    "print(f(), LIMIT)": False,
    "cmc = f()": False,
    "train()": False,
    "if __name__ == '__main__': LIMIT = 6": False,
}


@pytest.mark.parametrize("line", SETTING_UP)
def test_only_the_top_level_code_that_it_depends_on_is_run(line):
    source = f"""
import sys
import numpy as np
def f():
    cmc = np.zeros(LIMIT)
    return cmc, OPTIONS
def configure(limit):
    global LIMIT
    LIMIT = limit
def register(function): OPTIONS[function.__name__] = function
def train(): np.save("model", np.add(f(), 1))
{line}"""
    statements = statements_of(source.encode(), "script.py")
    assert (statements[-1] in needed_for("f", statements)) == SETTING_UP[line]


@pytest.mark.parametrize(
    ("text", "target", "cause"),
    [
        ("", "absent.py", "no such file or folder"),
        ("", "absent.py:f", "no such file"),
        ("def evaluate(): pass", "mine.py:evalute", "no function evalute. Name one of: evaluate"),
        ("def f(:", "mine.py:f", "SyntaxError"),
        ("import sys\nk = sys.exit(0)\ndef f(*a): return k + 1", "mine.py:f", "SystemExit at mine.py:2"),
        ("import missing\ndef f(*a): return missing.ap(*a)", "mine.py:f", "named 'missing'. Give --python"),
        ("import os\ndef f(*a): os._exit(7)", "mine.py:f", "exit code 7"),
    ],
)
def test_files_that_cannot_be_used(text, target, cause):
    write({"mine.py": text})
    with pytest.raises(InputError, match=cause):
        probed(target)


@pytest.mark.skipif(os.name != "posix", reason="needs shell scripts")
def test_options_that_cannot_be_used():
    write(
        {"mine.py": RIGHT, "other": "#!/bin/sh\n", "bare": f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n'}
    )
    for name in ("other", "bare"):
        Path(name).chmod(0o755)
    for python, cause in {
        "./absent": "not a program",
        "./other": "not Python 3.6",
        "./bare": "no NumPy",
    }.items():
        with pytest.raises(InputError, match=cause):
            probed("mine.py:evaluate", python=python)
    with pytest.raises(InputError, match="'mode' is not a known parameter"):
        probed("mine.py:evaluate", settings={"mode": "SC"})


def test_a_crash_on_a_short_gallery_in_a_package_without_init():
    crashing = "def f(dist, *labels): return os._exit(9) if len(dist[0]) < 50 else evaluate(dist, *labels)\n"
    write({"box/shared.py": RIGHT, "box/rank.py": f"import os\nfrom .shared import evaluate\n{crashing}"})
    assert probed("box/rank.py:f").deviations == ["tie-order", "rank-overflow"]


def test_a_folder_gets_a_line_for_each_evaluator(python):
    write(
        {
            "box/train.py": f"{WRONG}\nopen('trained.pth', 'w')\n",
            "box/utils/metrics.py": f"""{RIGHT.replace("def evaluate", "def _score").replace("_pids", "")}
class Meter:
    def __init__(self, num_query):
        self.num_query, self.batches = num_query, []
    def update(self, output):
        self.batches.append(output)
    def compute(self):
        open("distances.npy", "w")
        feats, ids, cams = map(np.concatenate, zip(*self.batches))
        qf, gf = np.split(feats / np.linalg.norm(feats, axis=1)[:, None], [self.num_query])
        return _score(-qf @ gf.T, *np.split(ids, [self.num_query]), *np.split(cams, [self.num_query]))
def sort_images(distmat, q_pids, g_pids): return np.argsort(distmat[0])
def plot_ranks(distmat, q_pids, g_pids): return 1 / 0
def hard_examples(dist_mat, labels): return 1 / 0
""",
            "box/visualize.py": "def rank_list(distmat, q_pids, g_pids): return 1 / 0",
            "box/venv/pyvenv.cfg": "",
            "box/venv/lib/other.py": WRONG,
        }
    )
    before = set(Path().rglob("*"))
    done = cli("probe", "box", *(["--python", python] if python else []))
    assert [line.split()[:3] for line in done.stdout.splitlines()[:4]] == [
        ["FAIL", "box/train.py:evaluate", "no-camera-rule"],
        ["PASS", "box/utils/metrics.py:Meter", "(notes:"],
        ["SKIPPED", "box/utils/metrics.py:sort_images", "it"],
        [],
    ]
    assert done.returncode == 1
    assert set(Path().rglob("*")) == before


def test_a_folder_does_not_pass_while_an_evaluator_is_unread():
    write({"box/new.py": RIGHT, "box/old.py": "def cmc(distmat, query_ids, gallery_ids):\n  print 'CMC'\n"})
    done = cli("probe", "box", "--format", "json")
    evaluators = json.loads(done.stdout)["evaluators"]
    assert (done.returncode, [each["verdict"] for each in evaluators]) == (2, ["pass", "error"])


def test_a_folder_without_evaluators_says_what_was_looked_for():
    write({"box/model.py": "def forward(images): return images\n"})
    with pytest.raises(InputError, match="query and gallery ids"):
        list(probe_folder("box", ProbeOptions()))


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_a_time_out_ends_what_the_evaluator_started():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    Path("slow.py").write_text(
        "import os, time\ndef f(*a): os.open('pipe', os.O_WRONLY), os.fork(), time.sleep(60)\n"
    )
    with pytest.raises(InputError, match="did not finish within 1 s"):
        probed("slow.py:f", timeout=1)
    # The pipe reads as ended only once no process holds its other end.
    select.select([reader], [], [], 5)
    assert os.read(reader, 1) == b""
    os.close(reader)


def test_the_compiled_peer_garbles_short_galleries():
    spec = find_spec("pyppbox_torchreid")
    if spec is None:
        pytest.skip("the compiled peer is absent; `pip install --no-deps pyppbox-torchreid` brings it")
    module = Path(spec.origin).parent / "metrics" / "rank_cylib" / f"rank_cy{EXTENSION_SUFFIXES[0]}"
    if not module.is_file():
        pytest.skip("the peer was not compiled for this Python")
    report = probed(f"{module}:evaluate_cy")
    assert report.deviations == ["junk-kept", "tie-order", "rank-overflow"]
    assert "returns" in report.findings[-1].message
    assert report.passed
