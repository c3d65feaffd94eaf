"""Reads what the program's processes logged in the spool."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reid_audit.guest.recording.figures import Summary
from reid_audit.guest.recording.spool import EVENTS_FILE

Event = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Call:
    """One call of an evaluator."""

    process: str
    function: str
    file: str
    line: int
    # The files and lines that led to the call, the nearest first.
    chain: list[tuple[str, int]]
    setting: dict[str, object]
    data_set: str | None
    # The spool's folder of its scores and labels. A later epoch removes it.
    folder: str
    # Equal for calls on the same test.
    split: str
    shape: list[int]
    metric: str
    # A checksum of each array in the folder, by name.
    scores: dict[str, int]
    items: list[Summary]
    # The ranks that it was asked for.
    ranks: list[int]
    trial: int | None
    epoch: int | None
    # The rank of the process, in a distributed job.
    rank: int | None
    raised: str = ""
    per_query: bool = False
    # The evaluator that made this call, if that one is not recorded itself.
    within: str = ""
    # Filled in from `items`: the figures as text, and how many returned numbers could not be named.
    figures: dict[str, str] = field(default_factory=dict)
    unnamed: int = 0

    @property
    def evaluator(self) -> str:
        return f"{self.function} ({source_line(self.file, self.line)})"


def source_line(file: str, line: int) -> str:
    path = Path(file)
    return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}:{line}"


def read_events(spool: Path) -> dict[str, list[Event]]:
    """The events by kind, in the order in which they happened."""
    events: dict[str, list[Event]] = {
        kind: [] for kind in ("call", "saved", "watched", "misfit", "given-up", "problem")
    }
    if os.path.exists(spool / EVENTS_FILE):
        for line in (spool / EVENTS_FILE).read_bytes().splitlines():
            # A full disk may have cut a line short.
            with suppress(ValueError):
                event = json.loads(line)
                events[event.pop("kind")].append(event)
    return events


def python_versions(spool: Path) -> list[tuple[int, ...]]:
    """The versions of the interpreters that the command started."""
    names = (each.name.removeprefix("python-") for each in spool.glob("python-*"))
    return sorted(tuple(map(int, name.split("."))) for name in names)
