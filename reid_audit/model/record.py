"""The hashes that `save` leaves beside an experiment, so that an audit can tell if rows have moved."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.labels import canonical_label
from reid_audit.support.arrays import Array, Ints, Table
from reid_audit.support.tables import row_count

RECORD_FILE = "reid-audit-record.json"
_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Hashes:
    """SHA-256 of a whole list, and its first 8 bytes for each row."""

    sha256: str
    rows: Ints

    def to_json(self) -> dict[str, str]:
        return {"sha256": self.sha256, "rows": base64.b64encode(self.rows.astype("<u8").tobytes()).decode()}


@dataclass(frozen=True, eq=False)
class Record:
    # By side, then "labels" or "features".
    hashes: Mapping[str, Mapping[str, Hashes]]
    # The SHA-256 of each file that `save` wrote. The next call replaces only those that are unchanged.
    files: Mapping[str, str]


def label_lines(table: Table) -> list[bytes]:
    """Each row's file name, id and camera, spelled so that saving the table again changes nothing."""
    blank = [""] * row_count(table)
    names = (image.rpartition("/")[2] for image in table.get("image", blank))
    labels = []
    for column in (list(table.get(name, blank)) for name in ("id", "camera")):
        canonical = {cell: canonical_label(cell) for cell in set(column)}
        labels.append(map(canonical.__getitem__, column))
    return [
        f"{name}\t{who}\t{camera}\n".encode(errors="replace")
        for name, who, camera in zip(names, *labels, strict=True)
    ]


def _label_sha256(lines: list[bytes]) -> str:
    return hashlib.sha256(b"".join(lines)).hexdigest()


def _feature_sha256(features: Array) -> str:
    # A part at a time, so that nothing large is copied.
    digest, step = hashlib.sha256(), (1 << 22) // features.shape[1] + 1
    for start in range(0, len(features), step):
        digest.update(np.ascontiguousarray(features[start : start + step]).data)
    return digest.hexdigest()


def sha256s(sides: Mapping[str, tuple[Table, Array | None]]) -> dict[str, dict[str, str]]:
    """By side, then "labels" or "features". The features are hashed in threads, beside the labels."""
    with ThreadPoolExecutor() as pool:
        of_features = {
            name: pool.submit(_feature_sha256, rows) for name, (_, rows) in sides.items() if rows is not None
        }
        hashes = {name: {"labels": _label_sha256(label_lines(table))} for name, (table, _) in sides.items()}
    for name, digest in of_features.items():
        hashes[name]["features"] = digest.result()
    return hashes


def row_hashes(rows: Iterable[bytes] | Array) -> Ints:
    rows = np.ascontiguousarray(rows) if isinstance(rows, np.ndarray) else rows
    return np.frombuffer(b"".join(hashlib.sha256(row).digest()[:8] for row in rows), dtype="<u8")


def record_text(sides: Mapping[str, tuple[Table, Array | None]], files: Mapping[str, str]) -> str:
    record: dict[str, object] = {"format": _FORMAT, "files": files}
    for name, (table, features) in sides.items():
        lines = label_lines(table)
        parts = {"labels": Hashes(_label_sha256(lines), row_hashes(lines)).to_json()}
        if features is not None:
            parts["features"] = Hashes(_feature_sha256(features), row_hashes(features)).to_json()
        record[name] = parts
    return json.dumps(record, indent=1) + "\n"


def parse_record(text: str, source: Path) -> Record:
    try:
        record = json.loads(text)
        version = record.pop("format")
        if version == _FORMAT:
            files = {name: str(digest) for name, digest in record.pop("files").items()}
            return Record({side: _hashes(parts) for side, parts in record.items()}, files)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as problem:
        raise InputError(
            source, "the record of hashes is damaged", "Delete it, or call save with overwrite=True."
        ) from problem
    raise InputError(source, f"the record has format {version!r}", "Upgrade reid-audit to read it.")


def _hashes(parts: Mapping[str, Mapping[str, str]]) -> dict[str, Hashes]:
    return {
        part: Hashes(str(written["sha256"]), np.frombuffer(base64.b64decode(written["rows"]), "<u8"))
        for part, written in parts.items()
    }
