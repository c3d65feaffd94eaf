"""Wall time and peak memory of a process or a call, and a row of the table."""

import io
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path

HEADER = "| Work | reid-audit | Peer | Floor | Times faster | Times the floor |\n|---|---|---|---|---|---|"
_MOST_ROUNDS = 7


@dataclass(frozen=True)
class Timing:
    seconds: float
    # Peak resident memory, with mapped files; 0 for a call within this process.
    gigabytes: float = 0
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


def _peak_memory(child: subprocess.Popen[bytes]) -> float:
    """From /proc, since the usage that `wait4` reports starts at the parent's own peak."""
    kibibytes = 0
    while child.returncode is None:
        with suppress(OSError):
            kibibytes = max(kibibytes, _family_peak(child.pid))
        time.sleep(0.05)
    return kibibytes * 1024 / 1e9


def _family_peak(pid: int) -> int:
    """The sum for a process and those that it has started, in KiB."""
    later = (path for path in Path("/proc").iterdir() if path.name.isdecimal() and int(path.name) >= pid)
    statuses = ((path / "status").read_text() for path in later)
    family = "".join(each for each in statuses if re.search(rf"^P?Pid:\s+{pid}$", each, re.MULTILINE))
    return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", family)))


def call(function: Callable[..., object], *arguments: object) -> Timing:
    start = time.perf_counter()
    with redirect_stdout(io.StringIO()):
        function(*arguments)
    return Timing(time.perf_counter() - start)


def in_turn(*works: Work) -> Work:
    return lambda: Timing(sum(work().seconds for work in works))


@dataclass(frozen=True)
class Row:
    title: str
    ours: Work
    peer: Work | None = None
    floor: Work | None = None

    def measured(self, seconds: float) -> str:
        """The three take turns for about this long, and at least once. Gives their medians."""
        works, end = (self.ours, self.peer, self.floor), time.perf_counter() + seconds
        runs: list[list[Timing]] = [[], [], []]
        while not runs[0] or (len(runs[0]) < _MOST_ROUNDS and time.perf_counter() < end):
            for work, timings in zip(works, runs, strict=True):
                timings += [work()] if work else []
        ours, peer, floor = (statistics.median(run.seconds for run in each) if each else 0 for each in runs)
        ratios = [f"{ratio:.1f}" if ratio else "" for ratio in (peer / ours, floor and ours / floor)]
        cells = [_time(ours) + _memory(runs[0]), _time(peer) + _memory(runs[1]), _time(floor)]
        return f"| {' | '.join([self.title, *cells, *ratios])} |"


def _time(seconds: float) -> str:
    return f"{seconds:.{1 if seconds >= 1 else 2}f} s" if seconds else ""


def _memory(timings: list[Timing]) -> str:
    peak = max((each.gigabytes for each in timings), default=0)
    return f", {peak:.2f} GB" if peak else ""
