"""Everything that a check needs to import. docs/plugins.md explains how to write one."""

from reid_audit.catalog.recognition import Recognition
from reid_audit.claims.search import ClaimStatus, Verdict
from reid_audit.evidence.alignment import CHANCE, Alignment
from reid_audit.evidence.chance import Chance
from reid_audit.evidence.copies import Copies, connect, distinct_in_group
from reid_audit.evidence.images import Images
from reid_audit.evidence.occlusion import Occlusion
from reid_audit.evidence.stored_scores import StoredScores
from reid_audit.evidence.supply import WhatIf
from reid_audit.metrics.definitions import figures, headline_names
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES, Experiment, Side, SideName
from reid_audit.model.finding import Excuse, Finding, Status, Unavailable, error, note, passed, warning
from reid_audit.model.labels import BLANK, DISTRACTOR_ID, JUNK_ID, Codes
from reid_audit.model.protocol import Protocol
from reid_audit.model.repairs import Change, Repair, StrictRule
from reid_audit.model.settings import Limits
from reid_audit.pipeline.registry import Stage, check
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Bools, Floats, Ints, Table, Texts
from reid_audit.support.wording import count, duration, listing, on_both_sides, percent
from reid_audit.tasks.truth import Truth

__all__ = [
    "BLANK",
    "CHANCE",
    "DISTRACTOR_ID",
    "JUNK_ID",
    "SIDES",
    "Alignment",
    "Bools",
    "Chance",
    "Change",
    "ClaimStatus",
    "Codes",
    "Copies",
    "Declaration",
    "Excuse",
    "Experiment",
    "Finding",
    "Floats",
    "Images",
    "Ints",
    "Limits",
    "Occlusion",
    "Protocol",
    "Recognition",
    "Repair",
    "Result",
    "Scorer",
    "Side",
    "SideName",
    "Stage",
    "Status",
    "StoredScores",
    "StrictRule",
    "Table",
    "Texts",
    "Truth",
    "Unavailable",
    "Verdict",
    "WhatIf",
    "check",
    "connect",
    "count",
    "distinct_in_group",
    "duration",
    "error",
    "figures",
    "headline_names",
    "listing",
    "note",
    "on_both_sides",
    "passed",
    "percent",
    "warning",
]
