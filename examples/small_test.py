"""A small test script, as a toolbox might have one. It knows nothing of reid-audit.

Its evaluator has one mistake: it does not use the cameras. See docs/first-audit.md.
"""

import csv
from pathlib import Path

import numpy as np

DATA = Path(__file__).parents[1] / "sample_data" / "clean"


def load(side):
    with open(DATA / f"{side}.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    features = np.load(DATA / f"{side}_features.npy")
    features = features / np.linalg.norm(features, axis=1, keepdims=True)
    return (
        features,
        np.array([int(row["id"]) for row in rows]),
        np.array([int(row["camera"]) for row in rows]),
    )


def evaluate(distmat, q_pids, g_pids, q_camids, g_camids):
    curves, average_precisions = [], []
    for distances, pid in zip(distmat, q_pids, strict=True):
        ranked = g_pids[np.argsort(distances)]
        hits = ranked[ranked != -1] == pid
        if hits.any():
            ranks = np.flatnonzero(hits) + 1
            curves.append(np.arange(1, 11) >= ranks[0])
            average_precisions.append(np.mean(hits.cumsum()[hits] / ranks))
    return np.mean(curves, axis=0), np.mean(average_precisions)


if __name__ == "__main__":
    qf, q_pids, q_camids = load("query")
    gf, g_pids, g_camids = load("gallery")
    cmc, mAP = evaluate(1 - qf @ gf.T, q_pids, g_pids, q_camids, g_camids)
    print(f"mAP: {mAP:.2%}  Rank-1: {cmc[0]:.2%}")
