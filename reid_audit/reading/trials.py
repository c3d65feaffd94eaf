"""Finds the trials of a result: subfolders or files named trial0, trial_1, split2, fold3 and the like."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reid_audit.model.claim import TRIAL_NAME, Claim, Figure, trial_number
from reid_audit.model.names import natural_order
from reid_audit.reading.discovery import holds_scores
from reid_audit.reading.folder import Folder

_TRIAL_IN_NAME = re.compile(rf"(?i)(?<![a-z]){TRIAL_NAME}(?!\d)")


def trial_folders(path: Path) -> list[Path]:
    """The trials' folders, in the order of their numbers. Empty unless there are at least two."""
    folders = Folder(path).folders if path.is_dir() else []
    series = defaultdict(list)
    for name in (name for name in folders if trial_number(name) is not None):
        series[re.sub(r"(?i)[a-z]+[-_ ]?\d+$", "", name)].append(name)
    # Trials after different words, as in `baseline_fold0` and `ours_fold0`, are not one result.
    names = series.get("") or (next(iter(series.values())) if len(series) == 1 else [])
    return [path / names[at] for at in natural_order(names)] if len(names) > 1 else []


def find_trials(path: Path) -> dict[Path, Folder]:
    """Each trial's files. A trial without a folder is known by the path that its folder would have."""
    if not path.is_dir():
        return {}
    named = {name: _TRIAL_IN_NAME.search(name) for name in Folder(path).files}
    shared = [name for name, found in named.items() if not found]
    if folders := trial_folders(path):
        return {each: Folder(each, shared=[f"../{name}" for name in shared]) for each in folders}
    series: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, found in named.items():
        if found:
            series[found[1].lower()][int(found[2])].append(name)
    for word, files in series.items():
        trials = {path / f"{word}{number}": Folder(path, files[number], shared) for number in sorted(files)}
        # Checkpoints and lists of a split have such names too.
        if len(trials) > 1 and any(map(holds_scores, trials.values())):
            return trials
    return {}


def over_all_trials(claim: Claim, trials: int) -> Claim:
    """A file that gives the result of each trial, and no mean, claims their mean."""
    results = (*claim.earlier, *claim.alternatives, claim)
    by_trial = {each.trial: each for each in results if each.trial is not None}
    if claim.trial is None or len(by_trial) != trials or not (mean := mean_claim([*by_trial.values()])):
        return claim
    return replace(mean, source=f"{claim.file} (the mean of its {trials} trials)")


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
