"""Seeded random commands on tiny experiments. Run it with two seeds to try all the cases between them."""

import copy
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import numpy as np
from experiments import make_run
from layouts import command, write

import reid_audit
from reid_audit.catalog.presets import PRESETS
from reid_audit.metrics.definitions import metric_name
from reid_audit.model.protocol import SETTINGS, Protocol, flag_name

# Each setting without choices takes those of these values that its reader accepts.
VALUES = ["0", "1", "3", "25", "1,2,500", "5m", "2d", "clothes", "camera", "3:2:0.3:4", "200:1:1:2", "none"]
VALUES += ["tar@0.01", "auc,recall@100p", "dir@0.1,map@3", "recall@1%"]
METRICS = ["mAP", "rank-1", "rank-5", "rank-50", "mINP", "recall@1", "map@5", "tar@0.01", "auc", "recall@1%"]
METRICS = list(filter(metric_name, METRICS))
DAMAGE = {
    "a NaN row": lambda array: array[:1].fill(np.nan),
    "all NaN": lambda array: array.fill(np.nan),
    "an infinity": lambda array: array[-1:, :1].fill(np.inf),
    "zeros": lambda array: array[::2].fill(0),
    "constant": lambda array: array.fill(1),
    "ties": lambda array: np.sign(array, out=array),
    "huge": lambda array: np.multiply(array, 1e30, out=array),
    "reversed": lambda array: np.copyto(array, array[::-1].copy()),
}


def pick(random, items):
    items = list(items)
    return items[random.integers(len(items))]


def accepted(setting):
    for value in VALUES:
        try:
            setting.read(value)
            yield value
        except (ValueError, reid_audit.InputError):
            continue


def random_flags(random, task):
    flags = ["--protocol", pick(random, PRESETS)] if random.random() < 0.15 else []
    usual = [name for name, setting in SETTINGS.items() if setting.only in (None, task)]
    names = {pick(random, usual if random.random() < 0.95 else SETTINGS) for _ in range(random.integers(4))}
    names |= {name for name in ("rerank", "query_expansion") if random.random() < 0.15}
    for name in sorted(names):
        flags.append(f"--{flag_name(name)}")
        if not isinstance(getattr(Protocol, name), bool):
            flags.append(pick(random, SETTINGS[name].choices or accepted(SETTINGS[name])))
    return flags


def random_run(random, task):
    sizes = {
        "people": (1, 2, 2, 3, 5, 5, 9, 9, 14),
        "queries": (1, 2, 3),
        "gallery": (1, 2, 3, 5),
        "cameras": (1, 2, 6),
    }
    sizes |= {"dimensions": (1, 2, 16, 16), "junk": (0, 0, 3), "distractors": (0, 0, 4), "noise": (0.2, 1, 2)}
    run = make_run(random.integers(1000), **{name: pick(random, each) for name, each in sizes.items()})
    if random.random() < 0.3:
        run.with_names()
    further = [name for name in ("time", "sequence", "clothes") if random.random() < 0.7]
    for side in run.sides.values():
        numbers = random.integers(1, 4, (3, len(side.features)))
        columns = {"time": np.array([f"2024-01-0{day}T12:00:00" for day in numbers[0]])}
        columns |= {"sequence": numbers[1], "clothes": numbers[2]}
        side.columns |= {name: columns[name] for name in further}
    if task == "places":
        kind = pick(random, ["radius", "radius", "frame", "place"])
        for side in run.sides.values():
            ids = side.columns["id"] + 1
            positions = {
                "easting": 345_000 + 20.0 * ids + random.random(len(ids)),
                "northing": 6e6 + 0.3 * ids,
            }
            side.columns |= positions if kind == "radius" else {kind: ids}
        return run.without("id", "camera", "image")
    return run.without("camera") if random.random() < 0.2 else run


def random_files(random, run):
    run = copy.deepcopy(run)
    if random.random() < 0.1:
        run.gallery += run.gallery[:2]
    if random.random() < 0.1:
        run.gallery += run.query
    form = pick(random, ["features", "features", "matrix", "both", "one set"])
    if form == "one set":
        both = run.query + run.gallery
        arrays, tables = {"features.npy": both.features}, {"labels.csv": both.columns}
    else:
        tables = {f"{name}.csv": side.columns for name, side in run.sides.items()}
        features = {f"{name}_features.npy": side.features for name, side in run.sides.items()}
        name, sign = pick(random, [("distances", 1), ("similarities", -1), ("scores", 1), ("distances", -1)])
        distances = sign * run.distances(pick(random, ["cosine", "euclidean"]))
        matrix = {f"{name}.npy": distances.T.copy() if random.random() < 0.1 else distances}
        arrays = {"features": features, "matrix": matrix, "both": features | matrix}[form]
    if random.random() < 0.25:
        damage = pick(random, DAMAGE.values())
        for array in arrays.values() if random.random() < 0.5 else [pick(random, arrays.values())]:
            damage(array)
    return arrays | tables | ({"threshold.npy": np.array(1)} if "frame" in run.query.columns else {})


def random_claim(random):
    names = ["mAP", "rank-1"] if random.random() < 0.5 else {pick(random, METRICS), pick(random, METRICS)}
    values = [pick(random, [0, 100, *random.uniform(0, 100, 6)]) for _ in names]
    digits = pick(random, [0, 1, 2, 2, 5])
    return ",".join(
        f"{name}={value:.{digits}f}%" for name, value in zip(sorted(names), sorted(values), strict=True)
    )


def random_command(seed, folder):
    random = np.random.default_rng(seed)
    task = pick(random, ["identities", "identities", "places"])
    run = random_run(random, task)
    first, flags = write(folder / "a", random_files(random, run)), random_flags(random, task)
    name = pick(random, ["run", "run", "run", "fix", "compare"])
    if name == "fix":
        extras = [flag for flag in ("--strict", "--requery") if random.random() < 0.3]
        return ["fix", first, "--out", folder / "fixed", *extras, *flags]
    if name == "compare":
        other = write(
            folder / "b", random_files(random, run if random.random() < 0.8 else random_run(random, task))
        )
        form = pick(random, ["terminal", "json", "markdown", "latex", "html"])
        return ["compare", first, other, "--format", form, *flags]
    if random.random() < 0.15:
        first = first.parent / "trials"
        files = random_files(random, run)
        for trial in range(2):
            write(first / f"trial{trial}", files if random.random() < 0.7 else random_files(random, run))
    flags += ["--claim", random_claim(random)] if random.random() < 0.7 else []
    flags += ["--per-query", folder / "queries.csv"] if random.random() < 0.3 else []
    flags += ["--html", folder / "report.html"] if random.random() < 0.4 else ["--no-html"]
    return ["run", first, "--format", pick(random, ["terminal", "json", "junit", "markdown"]), *flags]


def outcome(seed, folder):
    """The exit code, and the command with what it printed."""
    with np.errstate(all="ignore"):
        arguments = random_command(seed, folder)
    # Large experiments try post-processing on samples of the queries. Half of these do so too.
    with ExitStack() as stack:
        if seed % 2:
            stack.enter_context(mock.patch("reid_audit.claims.costly.SMALL_POOL", 0))
            stack.enter_context(mock.patch("reid_audit.claims.sampling.FIRST_SAMPLE", 2))
        code, out, errors = command(*arguments)
    return code, f"seed {seed}: {' '.join(map(str, arguments))}\n{out}\n{errors}"


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        with tempfile.TemporaryDirectory() as folder:
            code, printed = outcome(seed, Path(folder))
        if code not in (0, 1, 2):
            print(printed)
