"""Seeded experiments of any size, written once and reused."""

from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

_CHUNK = 16_384


def people(
    folder: Path,
    queries: int,
    gallery: int,
    identities: int,
    dimensions: int,
    noise: float = 1.25,
    cameras: int = 15,
    binary: bool = False,
    seed: int = 0,
) -> Path:
    """Clusters in a low-dimensional subspace, as embeddings are, under Market-style names."""
    if (folder / "gallery.txt").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    random, latent = np.random.default_rng(seed), min(dimensions, 96)
    centres = random.standard_normal((identities, latent), np.float32)
    basis = random.standard_normal((latent, dimensions), np.float32)
    for side, rows in (("query", queries), ("gallery", gallery)):
        ids, seen_by = np.sort(random.integers(identities, size=rows)), random.integers(cameras, size=rows)
        features = open_memmap(folder / f"{side}_features.npy", "w+", np.float32, (rows, dimensions))
        for start in range(0, rows, _CHUNK):
            chunk = centres[ids[start : start + _CHUNK]]
            chunk = (chunk + noise * random.standard_normal(chunk.shape, np.float32)) @ basis
            features[start : start + _CHUNK] = np.sign(chunk) if binary else chunk
        names = (
            f"{who + 1:04}_c{camera + 1}s1_{row:06}_00.jpg\n"
            for row, (who, camera) in enumerate(zip(ids, seen_by, strict=True))
        )
        (folder / f"{side}.txt").write_text("".join(names))
    return folder


def with_clothes_and_times(folder: Path, seed: int = 0) -> Path:
    """A small experiment on which many settings apply: 50 people, in three outfits each, over three weeks."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    bodies, outfits, cameras = (random.standard_normal((count, 64)) for count in (50, 150, 5))
    for side, each in (("query", 3), ("gallery", 12)):
        ids = np.repeat(np.arange(50), each)
        clothes, seen_by = 3 * ids + random.integers(3, size=len(ids)), random.integers(5, size=len(ids))
        features = bodies[ids] + 0.6 * outfits[clothes] + 0.4 * cameras[seen_by]
        features += 1.3 * random.standard_normal(features.shape)
        np.save(folder / f"{side}_features.npy", features.astype(np.float32))
        times = np.datetime64("2024-03-01T00:00:00") + random.integers(21 * 86_400, size=len(ids))
        rows = (",".join(map(str, row)) for row in zip(ids + 1, seen_by + 1, clothes, times, strict=True))
        (folder / f"{side}.csv").write_text("\n".join(["id,camera,clothes,time", *rows]))
    return folder


def places(folder: Path, queries: int, gallery: int, dimensions: int, seed: int = 0) -> Path:
    """Unit descriptors that vary smoothly along a street, with 24 views of each spot as in Pitts30k."""
    if (folder / "ground_truth.npz").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    random, positions, length = np.random.default_rng(seed), {}, 8 * gallery / 24
    waves, phases = random.normal(0, 1 / 15, (2, dimensions)), random.uniform(0, 2 * np.pi, dimensions)
    for side, key, rows in (("queries", "utmQ", queries), ("database", "utmDb", gallery)):
        spots = np.column_stack([np.sort(random.uniform(0, length, rows)), random.normal(0, 3, rows)])
        positions[key] = spots[np.arange(rows) // 24 * 24] + (585_000, 4_477_000)
        descriptors = np.cos(positions[key] @ waves + phases).astype(np.float32)
        descriptors += 3.5 * random.standard_normal(descriptors.shape, np.float32)
        descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True)
        np.save(folder / f"{side}_descriptors.npy", descriptors)
    np.savez(folder / "ground_truth.npz", utmQ=positions["utmQ"], utmDb=positions["utmDb"], posDistThr=25)
    return folder


def named_places(folder: Path, each: int) -> Path:
    """Empty image files whose names give their positions, in the layout that `read_places` takes."""
    for north, part in enumerate(("train/database", "val/database", "val/queries")):
        (folder / part).mkdir(parents=True, exist_ok=True)
        for row in range(each):
            (folder / part / f"@{585_000 + 5 * row}@{4_477_000 + (north > 0) * 900}@.jpg").touch()
    return folder
