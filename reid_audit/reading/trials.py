"""Finds the trials of a result: subfolders named trial0, trial_1, split2, fold3 and the like."""

import re
from collections.abc import Sequence
from pathlib import Path

from reid_audit.model.claim import Claim, Figure
from reid_audit.model.names import natural_order
from reid_audit.reading.folder import Folder

_TRIAL = re.compile(r"(?i)(trial|split|fold|draw|repeat)[-_ ]?\d{1,4}")


def trial_folders(path: Path) -> list[Path]:
    """The trials' folders, in the order of their numbers. Empty unless there are at least two."""
    names = [name for name in Folder(path).folders if _TRIAL.fullmatch(name)] if path.is_dir() else []
    return [path / names[at] for at in natural_order(names)] if len(names) > 1 else []


def mean_claim(claims: Sequence[Claim | None]) -> Claim | None:
    """The mean of the trials' own claims, if each has one."""
    given = [claim for claim in claims if claim is not None]
    if len(given) < len(claims):
        return None
    figures = {
        name: Figure(
            sum(claim.figures[name].value for claim in given) / len(given),
            max(claim.figures[name].last_digit for claim in given),
        )
        for name in given[0].figures
        if all(name in claim.figures for claim in given)
    }
    if not figures:
        return None
    unread = tuple(dict.fromkeys(name for claim in given for name in claim.unread))
    return Claim(figures, "the mean of the trials' claims", given[0].in_percent, unread=unread)
