"""Seeded experiments for tests to plant faults in, and ways to run the product on them."""

import csv
import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import naive
import numpy as np

import reid_audit


@dataclass
class Side:
    features: np.ndarray
    columns: dict = field(default_factory=dict)

    def __getitem__(self, rows):
        return Side(
            self.features[rows], {name: np.asarray(cells)[rows] for name, cells in self.columns.items()}
        )

    def __add__(self, other):
        columns = {name: np.concatenate([cells, other.columns[name]]) for name, cells in self.columns.items()}
        return Side(np.concatenate([self.features, other.features]), columns)


@dataclass
class Run:
    query: Side
    gallery: Side

    @property
    def sides(self):
        return {"query": self.query, "gallery": self.gallery}

    @property
    def labels(self):
        """In the order in which evaluators take them."""
        return [side.columns[name] for name in ("id", "camera") for side in self.sides.values()]

    def distances(self, metric="cosine"):
        return naive.distances(self.query.features, self.gallery.features, metric)

    def naive(self, metric="cosine", **rules):
        return naive.score(self.distances(metric), *self.labels, **rules)

    def with_names(self):
        for name, side in self.sides.items():
            rows = enumerate(zip(side.columns["id"], side.columns["camera"], strict=True))
            side.columns["image"] = np.array(
                [
                    f"{'-1' if who < 0 else f'{who:04}'}_c{camera}s1_{row:06}_0{len(name)}.jpg"
                    for row, (who, camera) in rows
                ]
            )
        return self

    def without(self, *columns):
        return Run(
            *(
                Side(side.features, {k: v for k, v in side.columns.items() if k not in columns})
                for side in self.sides.values()
            )
        )

    def audit(self, matrix=None, **options):
        """`matrix` is a dict such as {"distances": ...}, which takes the features' place."""
        scores = matrix or {f"{name}_features": side.features for name, side in self.sides.items()}
        return reid_audit.audit({name: side.columns for name, side in self.sides.items()} | scores, **options)

    def write(self, folder):
        """As a user would, with no record of hashes."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for name, side in self.sides.items():
            np.save(folder / f"{name}_features.npy", side.features)
            write_table(folder / f"{name}.csv", side.columns)
        return folder


def make_run(
    seed=0, people=30, queries=2, gallery=6, cameras=4, noise=1.0, dimensions=32, junk=0, distractors=0
):
    """Clusters with a bias per camera and raw lengths. Queries have matches from every camera."""
    random = np.random.default_rng(seed)
    centres = random.standard_normal((people + 1, dimensions))
    views = 0.6 * noise * random.standard_normal((people + 1, cameras + 1, dimensions))

    def side(each, strangers):
        ids = np.repeat(np.arange(1, people + 1), each)
        seen_by = (ids + np.tile(np.arange(each), people)) % cameras + 1
        features = centres[ids] + views[ids, seen_by]
        # Junk is badly cropped people, so it lies among them.
        others = (
            centres[random.integers(1, people + 1, len(strangers))]
            + random.standard_normal((len(strangers), dimensions)) * noise
        )
        features = np.concatenate([others, features])
        features += 0.8 * noise * random.standard_normal(features.shape)
        features *= random.uniform(0.6, 1.6, (len(features), 1))
        columns = {
            "id": np.concatenate([strangers, ids]).astype(int),
            "camera": np.concatenate([random.integers(1, cameras + 1, len(strangers)), seen_by]),
        }
        return Side(features.astype(np.float32), columns)

    return Run(side(queries, []), side(gallery, [-1] * junk + [0] * distractors))


def write_table(path, columns, **dialect):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([list(columns), *zip(*columns.values(), strict=True)])


def as_claim(metrics, decimals=2, names=("mAP", "rank-1", "rank-5")):
    return {name: f"{100 * metrics[name]:.{decimals}f}%" for name in names}


def alarms(report):
    """The checks that gave a warning or worse, with their statuses."""
    return {
        each.id: each.status.value for each in report.checks if each.status in ("warning", "error", "crashed")
    }


def cli(*arguments, **options):
    command = [sys.executable, "-m", "reid_audit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, encoding="utf-8", check=False, **options)


def cli_json(*arguments):
    done = cli("run", *arguments, "--format", "json")
    assert done.returncode in (0, 1, 3), done.stderr
    return done.returncode, json.loads(done.stdout)
