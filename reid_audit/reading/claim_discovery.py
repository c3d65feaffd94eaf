"""Finds every file in an experiment's folder that may hold the claim, and reads it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path, PurePosixPath

from reid_audit.errors import InputError
from reid_audit.formats.arrays import ARRAY_SUFFIXES
from reid_audit.formats.figures.claim_files import OWN_REPORT, read_claim
from reid_audit.formats.text import read_bytes
from reid_audit.model.claim import Claim
from reid_audit.reading.capture_note import NOTE_FILE, read_note
from reid_audit.reading.folder import Folder

CLAIM_FILE = "claim.json"


class Kind(IntEnum):
    """The first kind that is found gives the claim."""

    # `[paths]` in the config names it.
    CHOSEN = -1
    CLAIM_FILE = 0
    NAMED_CLAIM = 1
    LOG = 2
    RESULTS = 3
    IN_SUBFOLDER = 4
    # Such a file may hold another method's figures, so it is never taken as the claim.
    OTHER = 5


_NOT_A_LOG = r"(?!readme|licen[sc]e|notes?\b|notes_|todo|requirements)"
_RESULT_WORD = r"(?:.*[\W_])?(?:result|metric|score|eval|recall|summary|performance)"
_KINDS = {
    Kind.CLAIM_FILE: re.escape(CLAIM_FILE),
    Kind.NAMED_CLAIM: r"(?:.*[\W_])?claim[^.]*(?:\.(?:jsonl?|txt|log|toml|ya?ml|[ct]sv|md|bak|old|orig))*",
    # torchreid writes train.log-2024-01-02-03-04-05.
    Kind.LOG: _NOT_A_LOG + r".*\.(?:txt|out|log|log-[\d-]+)|log",
    Kind.RESULTS: _RESULT_WORD + r".*\.jsonl?",
    Kind.OTHER: _NOT_A_LOG + r".*\.(?:jsonl?|err|log\.\w+)|" + _RESULT_WORD + r".*\.(?:[ct]sv|ya?ml|md|toml)",
}
# Most .db files are thumbnails.
_ARRAY_SUFFIXES = tuple(ARRAY_SUFFIXES - {".db"})
# Signs that a file without a readable result was meant to hold one. Training progress has `top1` too.
_LEADING_FIGURE = re.compile(rb"(?<![A-Za-z])(?:mAP|Rank-1|R@1)(?![A-Za-z\d]).{0,20}?\d\.\d", re.DOTALL)
_METRIC = rb"(?i)(?<![a-z])(?:m?ap|minp|cmc|recall|(?:rank|top|r)[-_@ ]?\d{1,3})(?![a-z\d])"
_ANY_FIGURE = re.compile(_METRIC + rb".{0,40}?\d[.,%]", re.DOTALL)
_LIKELY_LOG = re.compile(r"(?i)claim|log|result|score|metric|test|train|eval|out")
_LOG_FOLDERS = ("log", "logs")
_MOST_FILES = 200
# Larger files of the last kinds are tables of scores or labels.
_MOST_RESULT_BYTES = 4 * 2**20


@dataclass(frozen=True)
class ClaimFile:
    # As a path from the experiment's folder.
    name: str
    kind: Kind
    # 0 beside the scores, and 1 in the folder above them.
    distance: int
    content: Claim | InputError


def chosen_claim_file(root: Path, name: str | int | None, encoding: str | None) -> list[ClaimFile]:
    """The file that the config names, if it names one."""
    content = None if name is None else _content(root / str(name), Kind.CHOSEN, encoding)
    return [ClaimFile(str(name), Kind.CHOSEN, 0, content)] if content else []


def find_claim_files(
    own: Folder, score_folder: Path, used: set[str], encoding: str | None
) -> list[ClaimFile]:
    """The files that hold a claim or should hold one, the likeliest first. `used` files are left out."""
    folders = [Folder(score_folder), own] if own.path in score_folder.parents else [own]
    found: dict[str, ClaimFile] = {}
    for distance, folder in enumerate(folders):
        # Likely logs come first, so that a detector's text file for each image cannot use up the limit.
        candidates = sorted(_candidates(folder), key=lambda each: not _LIKELY_LOG.search(each[0]))
        for file, kind in candidates[:_MOST_FILES]:
            name = own.name_of(folder.path / file)
            if (
                name not in used
                and name not in found
                and (content := _content(folder.path / file, kind, encoding))
            ):
                found[name] = ClaimFile(name, kind, distance, content)
    return sorted(found.values(), key=lambda file: (file.kind == Kind.OTHER, file.distance, file.kind))


def _candidates(folder: Folder) -> Iterator[tuple[str, Kind]]:
    for name in folder.files:
        if (kind := _kind(name)) is not None:
            yield name, kind
    for subfolder, files in folder.subfolder_files.items():
        holds_logs = subfolder.lower() in _LOG_FOLDERS
        # A subfolder with arrays is another experiment, which has its own claim.
        if not holds_logs and any(name.lower().endswith(_ARRAY_SUFFIXES) for name in files):
            continue
        for name in files:
            kind = _kind(PurePosixPath(name).name)
            if kind is not None and holds_logs:
                yield name, max(kind, Kind.IN_SUBFOLDER)
            elif kind is not None and kind < Kind.OTHER and _LIKELY_LOG.search(PurePosixPath(name).name):
                yield name, Kind.OTHER


def _kind(name: str) -> Kind | None:
    if name == NOTE_FILE:
        return None
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, name.lower())), None)


def _content(path: Path, kind: Kind, encoding: str | None) -> Claim | InputError | None:
    """None if the file has nothing to do with the claim."""
    is_named_claim = kind <= Kind.NAMED_CLAIM or "claim" in path.name.lower()
    is_log = _kind(path.name) == Kind.LOG or path.suffix.lower() in (".json", ".jsonl")
    try:
        if not is_named_claim:
            if (kind == Kind.OTHER or not is_log) and path.stat().st_size > _MOST_RESULT_BYTES:
                return None
            data = read_bytes(path)
            # The figures in a report of our own would confirm themselves.
            if OWN_REPORT.search(data):
                return None
            # Most other JSON files hold labels or settings, and a search is far quicker than reading them.
            if kind == Kind.OTHER and not re.search(_METRIC, data):
                return None
    except OSError:
        return None
    except InputError as problem:
        return problem
    try:
        claim = read_claim(path, encoding)
    except InputError as problem:
        if is_named_claim:
            return problem
        # A table of scores for each query is no claim.
        if path.suffix.lower() in (".csv", ".tsv"):
            return None
        sign = _ANY_FIGURE if re.match(_RESULT_WORD, path.name.lower()) else _LEADING_FIGURE
        return problem if sign.search(data[-_MOST_RESULT_BYTES:]) else None
    captured = read_note(path.parent) if kind == Kind.CLAIM_FILE else None
    return captured.with_earlier_epochs(claim) if captured else claim
