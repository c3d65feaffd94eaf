"""`reid-audit.lock`: TOML that reads well in a diff. Paths in it are relative to its folder."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import tomli_w

from reid_audit.errors import InputError
from reid_audit.formats.text import read_toml
from reid_audit.locking.stored import Stored, validated
from reid_audit.model.protocol import SETTINGS, flag_name
from reid_audit.support.choices import choose

LOCK_FILE = "reid-audit.lock"
RECEIPTS_FOLDER = "reid-audit-receipts"
# In a receipt's name, this stands between the folders of the run's path.
FOLDER_MARK = "--"
OPTIONS = ("protocol", "config", "columns", "encoding", *SETTINGS)
_DECIMALS = 4
_HEADER = "# Written by `reid-audit lock`, and checked by `reid-audit verify`. Figures are percentages.\n"
_REMEDY = "Restore it from version control, or delete it and lock the runs again."


class LockedRun(Stored):
    path: str
    benchmark: str
    signature: str
    trials: int
    receipt: str
    # Of the receipt's JSON, since gzip's bytes differ between machines.
    receipt_sha256: str
    # The checks whose findings the config waives.
    waived: list[str]
    # As they were given to `lock`, under the names of their flags.
    options: dict[str, str | bool | int | list[str | int]] = {}  # noqa: RUF012
    metrics: dict[str, float]
    # The SHA-256 of each file that was read, apart from images.
    inputs: dict[str, str]

    def audit_options(self) -> dict[str, Any]:
        return {name.replace("-", "_"): value for name, value in self.options.items()}


class _Lock(Stored):
    format: Literal[1]
    runs: list[LockedRun]


def as_locked(fraction: float) -> float:
    return round(100 * fraction, _DECIMALS)


def read_lock(path: Path) -> list[LockedRun]:
    runs = validated(_Lock, read_toml(path, _REMEDY), path, _REMEDY).runs
    for run in runs:
        for name in run.options:
            choose(name, map(flag_name, OPTIONS), "option", str(path))
        if "\0" in run.path + run.receipt:
            raise InputError(path, "a path in it holds a NUL character", _REMEDY)
    if len({run.path for run in runs}) < len(runs):
        raise InputError(path, "it lists a run twice", "Delete one of the two entries.")
    return runs


def lock_text(runs: Iterable[LockedRun]) -> str:
    lock = _Lock(format=1, runs=sorted(runs, key=lambda run: run.path))
    return _HEADER + tomli_w.dumps(lock.model_dump(by_alias=True, exclude_defaults=True))
