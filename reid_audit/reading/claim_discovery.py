"""Finds the claim in an experiment's folder: `claim.json`, or else the result that its logs end on."""

import re
from contextlib import suppress

from reid_audit.errors import InputError
from reid_audit.formats.figures.claim_files import read_claim
from reid_audit.formats.text import read_bytes
from reid_audit.model.claim import Claim
from reid_audit.model.names import IMAGE_SUFFIXES
from reid_audit.reading.folder import Folder

CLAIM_FILE = "claim.json"
# torchreid writes train.log-2024-01-02-03-04-05.
_LOG = re.compile(r"(?i)(?!readme|licen[sc]e|notes?\b|notes_|todo|requirements).*\.(txt|out|log|log-[\d-]+)")
# The signature in a report of our own, whose figures would confirm themselves.
_OWN_REPORT = re.compile(rb"reid-audit/\d+,")
_RESULTS = re.compile(r"(?i)(metrics|results?|eval(uation)?(_results?)?)\.json")
_LIKELY_LOG = re.compile(r"(?i)log|result|test|train|eval|out")
_LOG_FOLDERS = ("log", "logs")
_MOST_LOGS = 200


def find_claim(folder: Folder, not_logs: set[str]) -> tuple[Claim, str] | None:
    """The claim and its file's name."""
    for name in folder.files:
        if name.lower() == CLAIM_FILE:
            return read_claim(folder.path / name), name
    in_log_folders = [
        file
        for name, files in folder.subfolder_files.items()
        if name.lower() in _LOG_FOLDERS
        for file in files
    ]
    files = [name for name in folder.files if not name.endswith(IMAGE_SUFFIXES)]
    for names, pattern in ((files, _LOG), (files, _RESULTS), (in_log_folders, _LOG)):
        logs = [name for name in names if pattern.fullmatch(name.rpartition("/")[2]) and name not in not_logs]
        # A text file per image, as detectors write, must not crowd the log out.
        logs.sort(key=lambda name: not _LIKELY_LOG.search(name))
        claims = []
        for name in logs[:_MOST_LOGS]:
            with suppress(InputError):
                claim = read_claim(folder.path / name)
                if not _OWN_REPORT.search(read_bytes(folder.path / name)):
                    claims.append((claim, name))
        if claims:
            return _agreed(claims, folder)
    return None


def _agreed(claims: list[tuple[Claim, str]], folder: Folder) -> tuple[Claim, str]:
    """A training log and a test log often end on the same result."""
    fullest, chosen = max(claims, key=lambda found: len(found[0].figures))
    for claim, name in claims:
        shared = [
            (figure, fullest.figures[metric])
            for metric, figure in claim.figures.items()
            if metric in fullest.figures
        ]
        if any(
            abs(one.value - other.value) > max(one.last_digit, other.last_digit) * 0.51
            for one, other in shared
        ):
            raise InputError(
                folder.path,
                f"both {chosen} and {name} could hold the claim, and they end on different results",
                f'Choose with --claim {chosen}, or with claim = "{chosen}" under [paths] in reid-audit.toml.',
            )
    return fullest, chosen
