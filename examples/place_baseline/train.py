"""Trains a place-recognition baseline, claims its recall on held-out cities, and has the claim audited."""

import argparse
import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from network import DEFAULT_BACKBONE, Pictures, PlaceNetwork, embed
from torch import Tensor
from torch.utils.data import DataLoader
from triplets import RADIUS, PlaceBatches, batch_hard_loss, group_into_places, metres_between

import reid_audit

POINT, RANKS = ["x", "y", "z"], (1, 5, 10)
SMOKE = {
    "data": str(files("reid_audit_samples") / "places"),
    "stage": 2,
    "size": (48, 72),
    "epochs": 24,
    "lr": 1e-3,
    "jitter": 0.0,
    "workers": 0,
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--data", help="the data set's folder")
    add("--out", type=Path, required=True, help="where the descriptors, claim, weights and report go")
    add("--smoke", action="store_true", help="overfit the drawn sample, with settings that suit a CPU")
    add("--val-cities", nargs="+", metavar="CITY", help="hold out these, not the data set's own choice")
    add("--backbone", default=DEFAULT_BACKBONE, help="a Hugging Face name, or a folder")
    add("--stage", type=int, default=-1, help="the backbone's stage that is pooled")
    add("--dimensions", type=positive, default=512, help="of the projection")
    add("--size", type=positive, nargs=2, default=(224, 224), metavar=("HEIGHT", "WIDTH"), help="in pixels")
    add("--epochs", type=int, default=10, help="0 only embeds")
    add("-p", type=positive, default=16, help="places in a batch")
    add("-k", type=positive, default=4, help="images of a place in a batch")
    add("--margin", type=float, default=0.1, help="of the triplet loss")
    add("--lr", type=float, default=1e-4, help="the first learning rate")
    add("--jitter", type=float, default=0.3, help="how much each colour's brightness varies in training")
    add("--workers", type=int, default=2, help="processes that load images")
    add("--seed", type=int, default=0, help="for the projection, the batches and the jitter")
    if parser.parse_args().smoke:
        parser.set_defaults(**SMOKE)
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or --smoke")
    if min(options.p, options.k) < 2 or options.epochs < 0:
        parser.error("a triplet needs -p and -k of 2 or more, and --epochs cannot be negative")
    return options


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def split_by_city(images: pd.DataFrame, options: argparse.Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training and the held-out images. No city is in both."""
    city = images.get("city", pd.Series("", images.index))
    known = sorted(set(city) - {""})
    held_out = city.isin(options.val_cities) if options.val_cities else images["split"] == "val"
    if set(options.val_cities or ()) - set(known) or not held_out.any():
        remedy = f"Give --val-cities from its cities: {', '.join(known) or 'it names none'}."
        raise reid_audit.InputError(options.data, "the cities to hold out are not in it", remedy)
    trainable = ~held_out & ~city.isin(set(city[held_out]) - {""}) & images["x"].notna() & images["y"].notna()
    train, val = images[trainable & (options.epochs > 0)], images[held_out]
    if set(val["side"]) in ({"query"}, {"gallery"}):
        raise reid_audit.InputError(options.data, "it lacks queries or a database", "Give it both folders.")
    if options.epochs and train.empty:
        raise reid_audit.InputError(
            options.data, "nothing is left to train on", "Pass --epochs 0 to embed only."
        )
    if missing := next((path for path in (*train["image"], *val["image"]) if not os.path.isfile(path)), None):
        raise reid_audit.InputError(missing, "there is no such image", "Restore it, or remove its row.")
    return train, val


def fit(network: PlaceNetwork, images: pd.DataFrame, options: argparse.Namespace) -> None:
    points = torch.tensor(images[POINT].to_numpy())
    places = torch.from_numpy(group_into_places(points.numpy()))
    batches = PlaceBatches(places.numpy(), options.p, options.k, options.seed)
    loader = DataLoader(
        Pictures(images["image"], options.size), batch_sampler=batches, num_workers=options.workers
    )
    optimiser = torch.optim.AdamW(network.parameters(), options.lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, options.epochs * len(batches))
    print(f"Training on {len(images):,} images of {len(batches.rows):,} places.")
    network.train()
    for epoch in range(1, options.epochs + 1):
        total = 0.0
        for pixels, rows in loader:
            gains = 1 + options.jitter * (2 * torch.rand(len(rows), 3, 1, 1) - 1)
            loss = batch_hard_loss(
                network((gains * pixels).clamp(max=1)), places[rows], points[rows], options.margin
            )
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(batches):.4f}, p {network.pool.p.item():.2f}", flush=True)


def recalls(descriptors: Tensor, images: pd.DataFrame) -> dict[str, np.float64]:
    """The evaluator that gets audited. Like MSLS's own, it drops the queries that have no match."""
    points, rows = torch.tensor(images[POINT].to_numpy()), torch.arange(len(images))
    # An image of no known sequence is one of its own, which still keeps it from matching itself.
    named = images.get("sequence", pd.Series("", images.index))
    sequences = torch.tensor(pd.factorize(named.where(named != "", images["image"]))[0])
    queries, gallery = (
        rows[torch.tensor((images["side"] != other).to_numpy())] for other in ("gallery", "query")
    )
    database, found = descriptors[gallery], []
    for block in torch.split(queries, 256):
        allowed = sequences[block, None] != sequences[gallery]
        matches = allowed & (metres_between(points[block], points[gallery]) <= RADIUS)
        scores = (descriptors[block] @ database.T).masked_fill(~allowed, -torch.inf)
        best = scores.topk(min(max(RANKS), len(gallery))).indices
        found.append(matches.gather(1, best)[matches.any(dim=1)])
    hits = torch.cat(found).numpy()
    if not len(hits):
        cause = f"no query has an image of another sequence within {RADIUS:g} m"
        raise reid_audit.InputError("the held-out images", cause, "Hold out streets that were seen twice.")
    return {f"recall@{k}": np.float64(hits[:, :k].any(axis=1).mean()) for k in RANKS}


def save(out: Path, descriptors: Tensor, val: pd.DataFrame, train: pd.DataFrame) -> None:
    """With the training list, the audit can tell if a held-out image or city was trained on."""
    own = ["split", "side", *POINT]
    arrays: dict[str, Any] = {} if train.empty else {"train": train.drop(columns=own)}
    for side in set(val["side"]):
        rows = (val["side"] == side).to_numpy()
        table, features = ("labels", "features") if side == "both" else (side, f"{side}_features")
        arrays |= {table: val[rows].drop(columns=own), features: descriptors.numpy()[rows]}
    claim = recalls(descriptors, val)
    print(
        f"Claimed on {len(val):,} held-out images:",
        ", ".join(f"{k} {v:.2%}" for k, v in claim.items()),
        flush=True,
    )
    # Declares what `recalls` does, so that the audit holds the claim to it.
    protocol = f"reid-audit/1,truth={'place' if 'place' in val else 'radius'},unmatched=drop"
    reid_audit.save(out, claim=claim, protocol=protocol, **arrays)


def main(options: argparse.Namespace) -> int:
    torch.manual_seed(options.seed)
    if options.smoke:
        # Threads that wait for one another make it several times slower on a busy machine.
        torch.set_num_threads(1)
    train, val = split_by_city(reid_audit.read_places(options.data), options)
    # An untrained projection would only lose information.
    network = PlaceNetwork(options.backbone, options.dimensions if options.epochs else None, options.stage)
    if options.epochs:
        fit(network, train, options)
        (options.out / "model").mkdir(parents=True, exist_ok=True)
        torch.save(network.state_dict(), options.out / "model" / "weights.pt")
    if options.smoke:
        print(
            "A smoke run learns drawn streets by heart. Its recall, on other drawn cities, "
            "says nothing of real ones."
        )
    loader = DataLoader(
        Pictures(val["image"], options.size), options.p * options.k, num_workers=options.workers
    )
    save(options.out, embed(network.eval(), loader), val, train)
    audit = ["run", options.out, "--require", "claim", "--html", options.out / "report.html"]
    return subprocess.run([sys.executable, "-m", "reid_audit", *audit], check=False).returncode


if __name__ == "__main__":
    try:
        sys.exit(main(arguments()))
    except (reid_audit.InputError, OSError) as problem:
        print(problem, file=sys.stderr)
        sys.exit(2)
