"""Writes a sample's folder, tables and claim."""

import csv
import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path


def start_afresh(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)


def write_table(path: Path, rows: Sequence[dict[str, str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([list(rows[0]), *(row.values() for row in rows)])


def write_claim(folder: Path, figures: Mapping[str, float]) -> None:
    claim = {name: f"{value:.2%}" for name, value in figures.items()}
    (folder / "claim.json").write_text(json.dumps(claim, indent=1) + "\n", encoding="utf-8")
