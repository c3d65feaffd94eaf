"""Times reid-audit, its peers and the floor, and prints one table. See docs/reference/performance.md.

Usage: python -m benchmarks.speed --work FOLDER [--market FOLDER] [--crops FOLDER] [--seed N] [GROUP ...]
"""

import argparse
import shutil
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import reid_audit
from benchmarks import peers, synthetic
from benchmarks.timing import HEADER, Row, Timing, Work, call, in_turn, process

# Queries, gallery rows, identities and dimensions; and what else `synthetic.people` takes.
SHAPES: dict[str, tuple[tuple[int, int, int, int], dict[str, Any]]] = {
    "tiny": ((50, 300, 25, 64), {}),
    "many identities": ((3400, 20_000, 750, 512), {}),
    "8 identities": ((2000, 40_000, 8, 512), {"noise": 3}),
    "300 cameras": ((3000, 30_000, 900, 512), {"cameras": 300}),
    "long features": ((3400, 20_000, 750, 2048), {}),
    "short features": ((3400, 20_000, 750, 32), {"noise": 0.7}),
    "binary codes, many ties": ((3400, 20_000, 750, 64), {"noise": 0.7, "binary": True}),
    "many queries": ((100_000, 700, 700, 256), {}),
    "few queries": ((200, 400_000, 15_000, 128), {}),
}
MSMT17 = 11_659, 82_161, 3060, 768
PITTS30K, LARGE_CITY = (6816, 10_000, 4096), (8000, 30_000, 2048)


def ours(*arguments: object, cache: Path | None = None) -> Work:
    return partial(process, "-m", "reid_audit", *arguments, cache=cache)


def audit(folder: Path, *flags: str, cache: Path | None = None) -> Work:
    return ours("run", folder, "--format", "json", *flags, cache=cache)


def peer(name: str, *folders: Path) -> Work:
    return partial(process, peers.__file__, name, *folders)


def beside_peer(title: str, work: Work, folders: Sequence[Path], script: str = "evaluate") -> Row:
    return Row(title, work, peer(script, *folders), peer("multiply", *folders))


def _on_a_copy(folder: Path, command: str) -> Timing:
    """For a command that writes into the experiment's folder."""
    with TemporaryDirectory() as scratch:
        return ours(command, shutil.copytree(folder, Path(scratch, "copy"), copy_function=shutil.copyfile))()


class Groups:
    """Each public method yields rows of the table."""

    def __init__(self, work: Path, market: Path | None, crops: Path | None, seed: int) -> None:
        self._work, self._crops, self._seed = work.resolve() / f"seed-{seed}", crops and crops.resolve(), seed
        self._market = market.resolve() if market else self._shape("many identities")

    def _drawn(self, sizes: Sequence[int]) -> list[int]:
        """Seed 0 keeps the sizes. Any other moves each by up to a fifth."""
        factors = np.random.default_rng([self._seed, *sizes]).uniform(0.8, 1.2, len(sizes))
        return [
            round(size * (factor if self._seed else 1)) for size, factor in zip(sizes, factors, strict=True)
        ]

    def _people(self, sizes: Sequence[int], name: str = "", **options: Any) -> Path:
        folder = self._work / (name or "-".join(map(str, [*sizes, *options.values()])))
        queries, gallery, identities, dimensions = sizes
        options.setdefault("seed", self._seed)
        return synthetic.people(folder, queries, gallery, identities, dimensions, **options)

    def _shape(self, title: str) -> Path:
        sizes, options = SHAPES[title]
        return self._people(self._drawn(sizes), **options)

    def shapes(self) -> Iterator[Row]:
        yield beside_peer("Market-1501", audit(self._market), [self._market])
        for title, (sizes, _) in SHAPES.items():
            (queries, gallery, _, dimensions), folder = self._drawn(sizes), self._shape(title)
            yield beside_peer(f"{queries:,} x {gallery:,} x {dimensions:,}, {title}", audit(folder), [folder])
        trials = [self._people((3800, 3000, 96, 512), f"trials/trial{at}", seed=at) for at in range(10)]
        yield beside_peer("10 trials of 3,800 x 3,000 x 512", audit(trials[0].parent), trials)
        for queries, gallery, dimensions in map(self._drawn, (PITTS30K, LARGE_CITY)):
            folder = synthetic.places(
                self._work / f"places-{gallery}", queries, gallery, dimensions, self._seed
            )
            title = f"{queries:,} x {gallery:,} x {dimensions:,}, places"
            yield beside_peer(title, audit(folder), [folder], "places")

    def msmt(self) -> Iterator[Row]:
        """The peer needs 20 GB."""
        folder = self._people(MSMT17)
        yield beside_peer("MSMT17's size", audit(folder), [folder])
        right = reid_audit.audit(folder).audited.metrics
        for title, points in {"below": -1.3, "above": 1.7}.items():
            claims = (f"--claim={name}={100 * right[name] + points:.2f}" for name in ("mAP", "rank-1"))
            yield Row(f"The same, with an unexplained claim {title}", audit(folder, *claims))

    def growth(self) -> Iterator[Row]:
        """Each row after the first has ten times the queries, the gallery, or the rows per identity."""
        for sizes in [(1000, 20_000, 200), (10_000, 20_000, 200), (1000, 200_000, 2000), (1000, 20_000, 20)]:
            folder, title = self._people((*sizes, 512)), "{:,} x {:,} x 512, {:,} identities".format(*sizes)
            yield Row(title, audit(folder), floor=peer("multiply", folder))

    def claims(self) -> Iterator[Row]:
        """Claims that nothing explains lie a fifth below the right figures, and a fifth above."""
        right = dict(each.split("=") for each in peer("evaluate", self._market)().output.split())
        for title, factor in {"a right claim": 1, "a claim far below": 0.8, "a claim far above": 1.2}.items():
            claims = (
                f"--claim={name}={min(factor * float(value), 100):.2f}" for name, value in right.items()
            )
            yield beside_peer(f"`run` with {title}", audit(self._market, *claims), [self._market])

    def commands(self) -> Iterator[Row]:
        market, one, start = self._market, [self._market], partial(process, "-c", "import numpy, typer")
        yield Row("`--help`", ours("--help"), floor=start)
        yield Row("`explain`", ours("explain", "ties"), floor=start)
        yield Row("`demo`", ours("demo"), floor=start)
        yield Row("`init`", partial(_on_a_copy, market, "init"), floor=start)
        yield beside_peer("`run`, with the terminal and HTML reports", ours("run", market), one)
        yield beside_peer(
            "`run --measure tar@0.001`", audit(market, "--measure=tar@0.001"), one, "accept_rate"
        )
        yield beside_peer("`run --rerank`", audit(market, "--rerank"), one, "rerank")
        yield beside_peer("`fix`", ours("fix", market, "--out", "fixed"), one)
        program = sys.executable, peers.__file__, "toolbox", market
        yield beside_peer(
            "`capture`, beside its program alone", ours("capture", "--", *program), one, "toolbox"
        )
        yield Row("`probe`", ours("probe", f"{peers.__file__}:plain_rank"), floor=start)

    def tables(self) -> Iterator[Row]:
        noises = np.linspace(1.2, 1.58, 20).round(2).tolist()
        runs = [self._people(SHAPES["many identities"][0], noise=noise) for noise in noises]
        for count in (2, 20):
            yield beside_peer(f"`compare`, {count} runs", ours("compare", *runs[:count]), runs[:count])
        lock = "--lock", self._work / "reid-audit.lock"
        runs = runs[:12]
        yield beside_peer("`lock`, 12 runs", ours("lock", *runs, *lock), runs)
        yield beside_peer("`verify`, 12 runs", ours("verify", *lock), runs)
        yield Row("`verify`, beside 12 audits", ours("verify", *lock), in_turn(*map(audit, runs)))
        receipts = ours("verify", "--receipts", *lock)
        yield Row("`verify --receipts`, beside 2 audits", receipts, in_turn(*map(audit, runs[:2])))

    def functions(self) -> Iterator[Row]:
        """Within this process. `compare`, `lock` and `verify` do the work of their commands."""
        folders = {title: self._shape(title) for title in ("8 identities", "binary codes, many ties")}
        for title, folder in ({"Market-1501": self._market} | folders).items():
            query, gallery, labels = peers.load_people(folder)
            distances = np.negative(query) @ gallery.T
            theirs = partial(call, peers.compiled_evaluator(), distances, *labels, 50, False)
            yield Row(
                f"`evaluate_rank`, {title}",
                partial(call, reid_audit.evaluate_rank, distances, *labels),
                theirs,
            )
        steps = reid_audit.audit, peers.evaluate, peers.multiply
        yield Row("`audit`", *(partial(call, each, self._market) for each in steps))
        query, gallery, labels = peers.load_people(self._market)
        names = (
            "query_features",
            "gallery_features",
            "query_ids",
            "gallery_ids",
            "query_cameras",
            "gallery_cameras",
        )
        arrays: dict[str, Any] = dict(zip(names, [query, gallery, *labels], strict=True))
        yield Row(
            "`save`, beside `numpy.savez`",
            partial(call, partial(reid_audit.save, self._work / "saved", overwrite=True, **arrays)),
            floor=partial(call, partial(np.savez, self._work / "saved.npz", **arrays)),
        )
        named = synthetic.named_places(self._work / "named-places", 10_000)
        yield Row("`read_places`, 30,000 images", partial(call, reid_audit.read_places, named))

    def images(self) -> Iterator[Row]:
        if self._crops is None:
            return
        folder, loop = self._work / "with-crops", peer("images", self._crops)
        folder.mkdir(parents=True, exist_ok=True)
        for target in (*self._market.iterdir(), self._crops / "query", self._crops / "bounding_box_test"):
            (folder / target.name).unlink(missing_ok=True)
            (folder / target.name).symlink_to(target)
        yield Row("Market-1501 with its crops", audit(folder), loop)
        cached = audit(folder, cache=self._work / "cache")
        cached()
        yield Row("The same from the cache", cached, loop)


def main(arguments: Sequence[str]) -> None:
    names = [name for name in vars(Groups) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="where to keep the synthetic inputs")
    parser.add_argument("--market", type=Path, help="real Market-1501 features, in place of synthetic ones")
    parser.add_argument("--crops", type=Path, help="a folder with Market-1501's query and bounding_box_test")
    parser.add_argument("--seed", type=int, default=0, help="draws fresh shapes and features")
    parser.add_argument("--seconds", type=float, default=30, help="how long to repeat each row")
    parser.add_argument("groups", nargs="*", default=names, help=", ".join(names))
    options = parser.parse_args(arguments)
    groups = Groups(options.work, options.market, options.crops, options.seed)
    print(HEADER)
    for name in options.groups:
        for row in getattr(groups, name)():
            print(row.measured(options.seconds), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
