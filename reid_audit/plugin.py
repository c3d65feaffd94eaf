"""Everything that a check needs to import. docs/plugins.md explains how to write one."""

from reid_audit.catalog.benchmarks import Benchmark
from reid_audit.catalog.cameras import ForeignCameras
from reid_audit.catalog.recognition import Recognition
from reid_audit.claims.blame import caveats, earlier_result, stated
from reid_audit.claims.search import ClaimStatus, Verdict
from reid_audit.errors import InputError
from reid_audit.evidence.alignment import CHANCE, Agreement, Alignment
from reid_audit.evidence.chance import Chance
from reid_audit.evidence.copies import Copies, connect, distinct_in_group, resolved_paths
from reid_audit.evidence.examples import worst_first
from reid_audit.evidence.groupings import Grouping, column_groupings, name_groupings
from reid_audit.evidence.health import Health
from reid_audit.evidence.images import Images, measure_files
from reid_audit.evidence.occlusion import Occlusion
from reid_audit.evidence.padding import BATCH_SIZES, GPU_COUNTS, Padding, gathered_positions
from reid_audit.evidence.stored_scores import StoredScores
from reid_audit.evidence.what_if import WhatIf
from reid_audit.metrics.definitions import figures, headline_names, rank_of
from reid_audit.model import geography, record
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES, Experiment, Side, SideName
from reid_audit.model.finding import Excuse, Finding, Status, Unavailable, error, note, passed, warning
from reid_audit.model.labels import BLANK, DISTRACTOR_ID, JUNK_ID, Codes, differ, encode, means_no_value
from reid_audit.model.names import natural_order, times_in_names
from reid_audit.model.protocol import Protocol
from reid_audit.model.repairs import Change, Repair, StrictRule
from reid_audit.model.settings import Limits
from reid_audit.model.times import TimeKind, Times, parse_times
from reid_audit.model.trials import Trial
from reid_audit.pipeline.registry import Stage, check, evidence
from reid_audit.reading.frame_runs import FRAME_BLOCK, FRAME_RUN, NAME_START
from reid_audit.reading.image_folders import repadded
from reid_audit.scoring import predicted
from reid_audit.scoring.pooling import as_bits, normalised
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Bools, Floats, Ints, Table, Texts
from reid_audit.support.wording import count, duration, listing, on_both_sides, percent
from reid_audit.tasks.place_truth import RadiusTruth
from reid_audit.tasks.task import Task
from reid_audit.tasks.truth import Truth

# fmt: off
__all__ = [  # noqa: RUF022
    # Declaring a check, and what it reports.
    "Stage", "check", "evidence", "Excuse", "Finding", "Status", "Unavailable", "error", "note", "passed",
    "warning", "Change", "Repair", "StrictRule", "InputError",
    # The experiment and its labels.
    "SIDES", "Experiment", "Side", "SideName", "BLANK", "DISTRACTOR_ID", "JUNK_ID", "Codes", "differ",
    "encode", "means_no_value", "natural_order", "times_in_names", "TimeKind", "Times", "parse_times",
    "Bools", "Floats", "Ints", "Table", "Texts",
    # The types of the evidence.
    "Trial", "Benchmark", "ForeignCameras", "Recognition", "ClaimStatus", "Verdict", "CHANCE", "Agreement",
    "Alignment", "Chance", "Copies", "Health", "Images", "Occlusion", "Padding", "StoredScores", "WhatIf",
    "Declaration", "Protocol", "Limits", "Result", "Scorer", "RadiusTruth", "Task", "Truth",
    # Changes to an experiment, for repairs.
    "as_bits", "normalised",
    # Rows and image files.
    "connect", "distinct_in_group", "resolved_paths", "measure_files", "BATCH_SIZES", "GPU_COUNTS",
    "gathered_positions", "repadded", "worst_first",
    # Ways to group the rows that the protocol does not use.
    "Grouping", "column_groupings", "name_groupings", "FRAME_BLOCK", "FRAME_RUN", "NAME_START",
    # Modules for coordinates, prediction files and the hashes that `save` records.
    "geography", "record", "predicted",
    # Metrics, claims and wording.
    "figures", "headline_names", "rank_of", "caveats", "earlier_result", "stated", "count",
    "duration", "listing", "on_both_sides", "percent",
]
# fmt: on
