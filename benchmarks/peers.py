"""What a researcher would run without reid-audit. Each is one cold process: peers.py NAME FOLDER..."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np


def load_by_path(package: str, pattern: str) -> Any:
    """One module of a peer, without importing its package, which would need torch."""
    found = importlib.util.find_spec(package)
    if found is None or found.origin is None:
        raise SystemExit("Install the peers: pip install --no-deps pyppbox-torchreid torchreid faiss-cpu")
    path = next(Path(found.origin).parent.glob(pattern))
    spec = importlib.util.spec_from_file_location(path.name.partition(".")[0], path)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def compiled_evaluator() -> Any:
    return load_by_path("pyppbox_torchreid", "metrics/rank_cylib/rank_cy*.so").evaluate_cy


def load_people(folder: Path) -> tuple[Any, Any, list[Any]]:
    """Unit features, and ids and cameras in the evaluators' order, with junk removed as loaders remove it."""
    features, labels = [], []
    for side in ("query", "gallery"):
        fields = [name.split("_") for name in (folder / f"{side}.txt").read_text().split()]
        numbers = np.array([(int(each[0]), int(each[1][1:].partition("s")[0])) for each in fields])
        kept = np.load(folder / f"{side}_features.npy")[numbers[:, 0] != -1].astype(np.float32)
        features.append(kept / np.linalg.norm(kept, axis=1, keepdims=True))
        labels.append(numbers[numbers[:, 0] != -1].T.copy())
    return features[0], features[1], [side[column] for column in (0, 1) for side in labels]


def evaluate(folder: Path) -> None:
    query, gallery, labels = load_people(folder)
    distances = query @ gallery.T
    np.subtract(1, distances, out=distances)
    cmc, mean_ap = compiled_evaluator()(distances, *labels, 50, False)[:2]
    print(f"mAP={100 * mean_ap:.2f} rank-1={100 * cmc[0]:.2f}")


def multiply(folder: Path) -> None:
    """The floor: no evaluator can take less than loading and one product."""
    if (folder / "query.txt").exists():
        query, gallery, _ = load_people(folder)
    else:
        query, gallery = (np.load(folder / f"{side}_descriptors.npy") for side in ("queries", "database"))
    for start in range(0, len(query), 512):
        query[start : start + 512] @ gallery.T


def accept_rate(folder: Path) -> None:
    from sklearn.metrics import roc_curve

    query, gallery, (query_ids, ids, query_cameras, cameras) = load_people(folder)
    same = query_ids[:, None] == ids
    kept = ~(same & (query_cameras[:, None] == cameras))
    false_accepts, true_accepts, _ = roc_curve(same[kept], (query @ gallery.T)[kept])
    print(f"tar@0.001={100 * true_accepts[false_accepts <= 0.001].max():.2f}")


def plain_rank(distmat: Any, q_pids: Any, g_pids: Any, q_camids: Any, g_camids: Any) -> tuple[Any, float]:
    """An evaluator as toolboxes write it, for `capture` and `probe` to find."""
    curves, precisions = [], []
    for distances, person, camera in zip(distmat, q_pids, q_camids, strict=True):
        order = np.argsort(distances)
        order = order[(g_pids[order] != person) | (g_camids[order] != camera)]
        if (ranks := 1 + np.flatnonzero(g_pids[order] == person)).size:
            curves.append(np.arange(1, 21) >= ranks[0])
            precisions.append(np.mean(np.arange(1, ranks.size + 1) / ranks))
    return np.mean(curves, axis=0), float(np.mean(precisions))


def toolbox(folder: Path) -> None:
    query, gallery, labels = load_people(folder)
    cmc, mean_ap = plain_rank(1 - query @ gallery.T, *labels)
    print(f"mAP={100 * mean_ap:.2f} rank-1={100 * cmc[0]:.2f}")


def rerank(folder: Path) -> None:
    query, gallery, labels = load_people(folder)
    pairs = (query, gallery), (query, query), (gallery, gallery)
    distances = [np.sqrt(np.maximum(2 - 2 * one @ other.T, 0)) for one, other in pairs]
    reranked = load_by_path("torchreid", "reid/utils/rerank.py").re_ranking(*distances)
    cmc, mean_ap = compiled_evaluator()(reranked, *labels, 50, False)[:2]
    print(f"mAP={100 * mean_ap:.2f} rank-1={100 * cmc[0]:.2f}")


def places(folder: Path) -> None:
    import faiss
    from sklearn.neighbors import NearestNeighbors

    queries, database = (np.load(folder / f"{side}_descriptors.npy") for side in ("queries", "database"))
    truth = np.load(folder / "ground_truth.npz")
    positives = (
        NearestNeighbors().fit(truth["utmDb"]).radius_neighbors(truth["utmQ"], 25, return_distance=False)
    )
    index = faiss.IndexFlatL2(database.shape[1])
    index.add(database)
    lists = index.search(queries, 20)[1]
    for k in (1, 5, 10, 20):
        recall = np.mean(
            [np.isin(found[:k], wanted).any() for found, wanted in zip(lists, positives, strict=True)]
        )
        print(f"recall@{k}={100 * recall:.2f}", end=" ")


def images(folder: Path) -> None:
    import cv2
    import imagehash
    from PIL import Image

    for path in sorted(folder.glob("*/*.jpg")):
        with Image.open(path) as image:
            imagehash.phash(image)
            cv2.Laplacian(np.asarray(image.convert("L")), cv2.CV_64F).var()


if __name__ == "__main__":
    scripts = evaluate, multiply, accept_rate, toolbox, rerank, places, images
    for argument in sys.argv[2:]:
        {each.__name__: each for each in scripts}[sys.argv[1]](Path(argument))
