"""Times reid-audit beside its peers, in turns, and prints the ratios. See docs/reference/performance.md.

Usage: python -m benchmarks.speed --data REFERENCE_DATA --work FOLDER [--crops MARKET_FOLDER] [CASE ...]
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import peers, synthetic


@dataclass(frozen=True)
class Timing:
    seconds: float
    # Peak resident memory, with and without mapped files; 0 for a call within this process.
    megabytes: tuple[float, float] = (0, 0)
    output: str = ""


Work = Callable[[], Timing]


def process(*arguments: object, cache: Path | None = None) -> Timing:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as output:
        environment = os.environ | {"REID_AUDIT_CACHE": str(cache or scratch)}
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=output, cwd=scratch, env=environment
        )
        with ThreadPoolExecutor(1) as watcher:
            memory = watcher.submit(_peak_memory, child)
            code, seconds = child.wait(), time.perf_counter() - start
        if code not in (0, 1):
            raise SystemExit(f"{arguments} exited {code}")
        output.seek(0)
        return Timing(seconds, memory.result(), output.read())


def _peak_memory(child: subprocess.Popen[bytes]) -> tuple[float, float]:
    """From /proc, since the usage that `wait4` reports starts at the parent's own peak."""
    peaks = {"VmHWM": 0.0, "RssAnon": 0.0}
    while child.returncode is None:
        with suppress(OSError):
            status = Path(f"/proc/{child.pid}/status").read_text()
            for name, kilobytes in re.findall(r"(VmHWM|RssAnon):\s+(\d+)", status):
                peaks[name] = max(peaks[name], int(kilobytes) / 1024)
        time.sleep(0.02)
    return peaks["VmHWM"], peaks["RssAnon"]


def call(function: Callable[..., object], *arguments: object) -> Timing:
    start = time.perf_counter()
    function(*arguments)
    return Timing(time.perf_counter() - start)


def peer(name: str, folder: Path) -> Work:
    return partial(process, peers.__file__, name, folder)


def audit(folder: Path, *flags: str) -> Work:
    return partial(process, "-m", "reid_audit", "run", folder, *flags)


def right_claim(theirs: Work) -> list[str]:
    return ["--format", "json", *(f"--claim={figure}" for figure in theirs().output.split())]


def race(title: str, ours: Work, theirs: Work, rounds: int) -> None:
    runs = [(ours(), theirs()) for _ in range(rounds)]
    cells = []
    seconds = [statistics.median(run[side].seconds for run in runs) for side in (0, 1)]
    for side in (0, 1):
        resident, own = max(run[side].megabytes for run in runs)
        memory = f", {resident:,.0f} MB" + (f" ({own:,.0f} not mapped)" if resident > 2 * own > 400 else "")
        cells.append(f"{seconds[side]:.3g} s" + (memory if resident else ""))
    print(f"| {title} | {cells[0]} | {cells[1]} | {seconds[1] / seconds[0]:.3g} |", flush=True)


class Cases:
    """Each public method yields a title, our work, the peer's, and the number of rounds."""

    def __init__(self, data: Path, work: Path, crops: Path | None) -> None:
        self._data, self._work, self._crops = data.resolve(), work.resolve(), crops and crops.resolve()
        self._market = self._data / "market-osnet"

    def _msmt(self, noise: float = 1.25) -> Path:
        return synthetic.people(self._work / f"msmt-{noise}", 11_659, 82_161, 3060, 768, noise)

    def start(self) -> Iterator[tuple[str, Work, Work, int]]:
        floor = partial(process, "-c", "import numpy, typer")
        yield (
            "`--help`, against `import numpy, typer`",
            partial(process, "-m", "reid_audit", "--help"),
            floor,
            15,
        )
        yield (
            "`from reid_audit import save`, the same",
            partial(process, "-c", "from reid_audit import save"),
            floor,
            15,
        )

    def market(self) -> Iterator[tuple[str, Work, Work, int]]:
        script = peer("evaluate", self._market)
        confirmed = audit(self._market, *right_claim(script))
        yield "Whole audit, Market-1501", confirmed, script, 7
        yield "The same, against loading and one product", confirmed, peer("multiply", self._market), 7
        yield "The same with the terminal and HTML reports", audit(self._market), script, 5

    def claims(self) -> Iterator[tuple[str, Work, Work, int]]:
        """Claims that nothing explains, against a confirmed one."""
        confirmed = audit(self._market, *right_claim(peer("evaluate", self._market)))
        for title, figures in {
            "below the audited figure": ("mAP=17.3", "rank-1=39.3"),
            "above it": ("mAP=31.4", "rank-1=62.2"),
            "between the figures of k1=20": ("mAP=35.9", "rank-1=55.2"),
            "beside those of k1=50, the slowest known": ("mAP=32.8", "rank-1=50.6"),
        }.items():
            unexplained = audit(self._market, "--format", "json", *(f"--claim={each}" for each in figures))
            yield f"An unexplained claim {title}", unexplained, confirmed, 9

    def msmt(self) -> Iterator[tuple[str, Work, Work, int]]:
        script = peer("evaluate", self._msmt())
        confirmed = audit(self._msmt(), *right_claim(script))
        yield "Whole audit, MSMT17 size", confirmed, script, 1
        yield "The same, against loading and one product", confirmed, peer("multiply", self._msmt()), 1

    def growth(self) -> Iterator[tuple[str, Work, Work, int]]:
        """Against loading and one product, since the peer's matrix would not fit in memory."""
        sizes = {
            "1,000 x 100,000": (1000, 100_000, 900),
            "1,000 x 1,000,000": (1000, 1_000_000, 9000),
            "500 x 50,000 in five identities": (500, 50_000, 5),
        }
        for title, (queries, gallery, identities) in sizes.items():
            folder = synthetic.people(
                self._work / f"{queries}x{gallery}", queries, gallery, identities, 512, 1.2
            )
            yield f"Whole audit, {title}", audit(folder, "--format", "json"), peer("multiply", folder), 1

    def ranks(self) -> Iterator[tuple[str, Work, Work, int]]:
        from reid_audit import evaluate_rank

        folders = {
            "Market-1501": (self._market, 9),
            "2,000 x 30,000, poor model": (
                synthetic.people(self._work / "poor", 2000, 30_000, 900, 128, 2.5),
                5,
            ),
            "2,000 x 30,000, 64-bit codes": (
                synthetic.people(self._work / "codes", 2000, 30_000, 900, 64, 0.7, binary=True),
                5,
            ),
            "MSMT17 size": (self._msmt(), 1),
        }
        for title, (folder, rounds) in folders.items():
            query, gallery, labels = peers.load_people(folder)
            distances = np.negative(query) @ gallery.T
            ours = partial(call, evaluate_rank, distances, *labels)
            yield (
                f"`evaluate_rank`, {title}",
                ours,
                partial(call, peers.compiled_evaluator(), distances, *labels, 50, False),
                rounds,
            )

    def rerank(self) -> Iterator[tuple[str, Work, Work, int]]:
        yield (
            "Audit with re-ranking, Market-1501",
            audit(self._market, "--rerank", "--format", "json"),
            peer("rerank", self._market),
            1,
        )

    def places(self) -> Iterator[tuple[str, Work, Work, int]]:
        folder = synthetic.places(self._work / "pitts", self._data / "lists/pitts30k/pitts30k_test.npz")
        yield (
            "Whole audit, Pitts30k, 4,096-d",
            audit(folder, *right_claim(peer("places", folder))),
            peer("places", folder),
            5,
        )

    def images(self) -> Iterator[tuple[str, Work, Work, int]]:
        if self._crops is None:
            return
        code = (
            "from pathlib import Path\nfrom reid_audit.evidence.images import "
            f"measure\nmeasure(sorted(Path({str(self._crops)!r}).glob('*/*.jpg')))"
        )
        loop, cache = peer("images", self._crops), self._work / "cache"
        with_crops = self._work / "market-with-crops"
        with_crops.mkdir(parents=True, exist_ok=True)
        for target in (*self._market.iterdir(), self._crops / "query", self._crops / "bounding_box_test"):
            (with_crops / target.name).unlink(missing_ok=True)
            (with_crops / target.name).symlink_to(target)

        def added(cache: Path | None = None) -> Timing:
            whole, without = (
                process("-m", "reid_audit", "run", folder, "--format", "json", cache=cache)
                for folder in (with_crops, self._market)
            )
            return Timing(whole.seconds - without.seconds)

        for title, work in (
            ("Measuring Market-1501's crops", partial(process, "-c", code)),
            ("What the image checks add to its audit", added),
        ):
            yield title, work, loop, 3
            cached = partial(work, cache=cache)
            cached()
            yield "The same from the cache", cached, loop, 3


def main(arguments: Sequence[str]) -> None:
    names = [name for name in vars(Cases) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the reference data")
    parser.add_argument("--work", type=Path, required=True, help="where to keep the synthetic inputs")
    parser.add_argument("--crops", type=Path, help="a folder with Market-1501's query and bounding_box_test")
    parser.add_argument("cases", nargs="*", default=names, help=", ".join(names))
    options = parser.parse_args(arguments)
    cases = Cases(options.data, options.work, options.crops)
    print("| Work | reid-audit | Peer | Times faster |\n|---|---|---|---|")
    for name in options.cases:
        for case in getattr(cases, name)():
            race(*case)


if __name__ == "__main__":
    main(sys.argv[1:])
