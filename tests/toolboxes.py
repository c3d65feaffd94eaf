"""A stand-in toolbox that runs on Python 3.6, and ways to capture a script that uses it."""

import json
import sys
import textwrap
from pathlib import Path

import numpy as np
from experiments import make_run

from reid_audit.capturing.api import capture

RUN = make_run(people=12, gallery=8).with_names()

METRICS = """\
import numpy as np


def one_query(order, who, keep, ids):
    hits = np.flatnonzero(ids[order][keep[order]] == who)
    return np.mean(np.arange(1, len(hits) + 1) / (hits + 1.0)), np.arange(50) >= hits[0]


def eval_func(distmat, q_pids, g_pids, q_camids, g_camids, max_rank=50):
    scored = []
    for row, who, camera in zip(distmat, q_pids, q_camids):
        keep = (g_pids != who) | (g_camids != camera)
        scored.append(one_query(np.argsort(row), who, keep, g_pids))
    all_AP, curves = zip(*scored)
    return np.mean(curves, axis=0), np.mean(all_AP)
"""
DATA = """\
import numpy as np

with np.load("run.npz") as stored:
    qf, gf, q_pids, g_pids, q_camids, g_camids, q_names, g_names = [stored["arr_%d" % at] for at in range(8)]
labels = q_pids, g_pids, q_camids, g_camids


def euclidean(a, b):
    return np.linalg.norm(a[:, None] - b[None], axis=2)


def cosine(a, b):
    return 1 - a.dot(b.T) / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))


def noisy(features, seed):
    return features + np.random.RandomState(seed).normal(0, 0.5, features.shape)
"""
IMPORTS = "import numpy as np\nfrom data import *\nfrom metrics import eval_func, one_query\n"


def write_toolbox(script, metrics=METRICS):
    """In the current folder. The script is test.py, and starts on line 4."""
    names = [side.columns["image"] for side in RUN.sides.values()]
    np.savez("run.npz", RUN.query.features, RUN.gallery.features, *RUN.labels, *names)
    Path("data.py").write_text(DATA)
    Path("metrics.py").write_text(metrics)
    Path("test.py").write_text(IMPORTS + textwrap.dedent(script).lstrip("\n"))


def captured(script, python=sys.executable, functions=(), metrics=METRICS):
    write_toolbox(script, metrics)
    return capture([python, "test.py"], Path("out"), functions)


def only_folder(script, **options):
    done = captured(script, **options)
    assert (done.problems, len(done.folders)) == ([], 1), done
    return done.folders[0]


def note_in(folder):
    return json.loads((folder / "reid-audit-capture.json").read_text())


def arrays_in(folder):
    return sorted(each.stem for each in folder.glob("*.npy"))
