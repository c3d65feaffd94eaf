"""The images that a finding names, in its own order, and the queries that it concerns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reid_audit.model.finding import Finding, Row
from reid_audit.report.illustrations import RankedLists
from reid_audit.report.rendering.folding import is_routine
from reid_audit.report.values import Outcome
from reid_audit.support.arrays import Ints

# The page holds this many rows or pairs of one finding, and of all findings together.
_MOST_ITEMS, _MOST_IN_ALL = 5_000, 20_000
# However many came before, a finding keeps this many.
_FEWEST_ITEMS = 100
# The findings after these show no images.
_MOST_EXHIBITS = 40


@dataclass(frozen=True)
class Exhibit:
    # Its anchor, and the key of its view.
    key: str
    check_id: str
    finding: Finding
    is_routine: bool
    # It is a reason why the run failed.
    fails: bool
    # Each is one image or a pair.
    items: Sequence[Sequence[Row]]
    # A short text for each item; empty if the check gave none.
    values: Sequence[str]
    # How many items there are, with those that the page does not hold.
    total: int

    @property
    def shows_times(self) -> bool:
        return self.check_id in ("timezone", "same-encounter")

    def query_rows(self, lists: RankedLists) -> tuple[Ints, bool]:
        """The queries that it names. If it names none, those whose lists hold its images, and True."""
        finding, paired = self.finding, [row for pair in self.finding.pairs for row in pair]
        if queries := [*finding.query, *(row for side, row in paired if side == "query")]:
            return np.unique(queries), False
        gallery = [*finding.gallery, *(row for _, row in paired)]
        holders = [each.query[np.isin(each.gallery, gallery)] for each in (lists.top, lists.matches)]
        return lists.rows[np.unique(np.concatenate(holders))], True


def exhibits(report: Outcome) -> list[Exhibit]:
    # Only the first trial's rows can be shown.
    at_hand, found = ("", *(trial.name for trial in report.trials[:1])), []
    room = _MOST_IN_ALL
    for at, (check_id, finding) in enumerate(report.findings()):
        total = len(finding.pairs) or len(finding.query) + len(finding.gallery)
        items = []
        if at < _MOST_EXHIBITS and finding.trial in at_hand:
            items = _items(finding, min(max(room, _FEWEST_ITEMS), _MOST_ITEMS))
        room -= len(items)
        given, values = finding.details.get("values"), []
        if isinstance(given, list | tuple | np.ndarray) and len(given) == total:
            values = [str(each) for each in given[: len(items)]]
        routine = is_routine(check_id, finding, report)
        check = report.check(check_id)
        fails = check.fails and not check.skipped and finding.level == check.status
        found.append(Exhibit(f"finding-{at + 1}", check_id, finding, routine, fails, items, values, total))
    return found


def _items(finding: Finding, most: int) -> list[Sequence[Row]]:
    if finding.pairs:
        return list(finding.pairs[:most])
    rows: list[Row] = [("query", int(row)) for row in finding.query[:most]]
    rows += [("gallery", int(row)) for row in finding.gallery[: most - len(rows)]]
    return [(row,) for row in rows]
