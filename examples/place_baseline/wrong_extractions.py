"""Embeds two folders of person crops rightly and in two wrong ways, for `reid-audit compare`."""

import argparse
from pathlib import Path
from typing import Any

from network import DEFAULT_BACKBONE, Pictures, PlaceNetwork, embed
from torch.utils.data import DataLoader

import reid_audit

# Batch norm in training mode comes last, as it also rewrites the network's running statistics.
WAYS = ("right", "bgr", "train-mode")


def extract(network: PlaceNetwork, query: Path, gallery: Path, out: Path, size: tuple[int, int]) -> None:
    """A file's name starts with its identity and an underscore, as in Market-1501 and Partial-REID."""
    for way in WAYS:
        network.train(way == "train-mode")
        arrays: dict[str, Any] = {}
        for side, folder in (("query", query), ("gallery", gallery)):
            paths = sorted(folder.glob("*.jpg"))
            loader = DataLoader(Pictures(map(str, paths), size), batch_size=32)
            batches = ((pixels.flip(1) if way == "bgr" else pixels, rows) for pixels, rows in loader)
            arrays[f"{side}_features"] = embed(network, batches)
            arrays[side] = {"image": paths, "id": [path.name.partition("_")[0] for path in paths]}
        reid_audit.save(out / way, **arrays)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("query", "gallery", "out"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    extract(PlaceNetwork(DEFAULT_BACKBONE), options.query, options.gallery, options.out, (128, 64))
