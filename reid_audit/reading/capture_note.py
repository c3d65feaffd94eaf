"""The note that `capture` leaves in a folder: which evaluator was called, how, and what it returned."""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.text import read_text
from reid_audit.model.claim import Claim

NOTE_FILE = "reid-audit-capture.json"
_FORMAT = 1


@dataclass(frozen=True)
class CaptureNote:
    # Each as "eval_func (utils/metrics.py:28)". There are two where one gave the mAP and one the ranks.
    evaluators: list[str]
    called_at: str
    # The evaluator's switches, such as {"mode": "CC"}.
    setting: dict[str, object] = field(default_factory=dict)
    # The figures of each call, oldest first. The folder holds the scores of the last.
    epochs: list[dict[str, str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def text(self) -> str:
        return json.dumps({"format": _FORMAT, **asdict(self)}, indent=1) + "\n"

    def with_earlier_epochs(self, claim: Claim) -> Claim:
        """`claim` is taken for the last epoch's if it has those figures."""
        epochs = [
            replace(Claim.parse(figures, f"{NOTE_FILE}, call {number}"), series=NOTE_FILE)
            for number, figures in enumerate(self.epochs, 1)
        ]
        if claim.earlier or not epochs:
            return claim
        if claim.metrics == epochs[-1].metrics:
            return replace(claim, earlier=tuple(epochs[:-1]), series=NOTE_FILE)
        return replace(claim, earlier=tuple(epochs))


def read_note(folder: Path) -> CaptureNote | None:
    path = folder / NOTE_FILE
    if not os.path.isfile(path):
        return None
    text = read_text(path)
    try:
        written = json.loads(text)
        version = written["format"]
        if version == _FORMAT:
            return CaptureNote(
                [str(each) for each in written["evaluators"]],
                str(written["called_at"]),
                dict(written["setting"]),
                [dict(each) for each in written["epochs"]],
                [str(each) for each in written["remarks"]],
            )
    except (ValueError, KeyError, TypeError, RecursionError) as problem:
        raise InputError(
            path, "the note of the capture is damaged", "Delete it, or capture again."
        ) from problem
    raise InputError(path, f"the note has format {version!r}", "Upgrade reid-audit to read it.")
