"""Groups the rank-1 failures that look alike, and says what sets each group apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reid_audit.breakdowns.clustering import dense_groups
from reid_audit.breakdowns.traits import Trait
from reid_audit.metrics.formulas import first_match_within
from reid_audit.model.experiment import Experiment
from reid_audit.report.illustrations import View
from reid_audit.report.values import Slice
from reid_audit.scoring.blocks import single_threaded_blas
from reid_audit.scoring.result import Result
from reid_audit.support.arrays import Array, Bools, Floats, Ints

SEED = 0
_MOST_FAILURES, _FEWEST_FAILURES = 400, 8
_MATRIX_COLUMNS = 512
# Density means little in hundreds of dimensions.
_AXES = 8
_MOST_GROUPS, _MOST_TRAITS, _EXAMPLES = 6, 3, 8
# A trait describes a group if this share of it has the trait, and that is this many times the usual share.
_LEAST_SHARE, _LEAST_LIFT = 0.4, 1.25
_FALSE_ALARMS = 0.05


def sample(rows: Ints, most: int) -> Ints:
    """Seeded, and in the order given."""
    return rows[np.sort(np.random.default_rng(SEED).choice(len(rows), min(most, len(rows)), replace=False))]


@dataclass(frozen=True, eq=False)
class Group:
    rows: Ints
    # Those nearest to its middle, of as many identities as it has.
    examples: Ints
    traits: list[Slice]


class Failures:
    """Groups come from the features alone. Were the traits a part of that, they would only be found again."""

    def __init__(self, experiment: Experiment, audited: Result, traits: Sequence[Trait]) -> None:
        self._experiment, self._traits, self._matched = experiment, traits, audited.matched
        self.failed: Bools = audited.matched & (first_match_within(audited.ranking, 1) <= 0.5)
        placeable = self.failed & ~audited.counts.failed
        if experiment.has_features:
            placeable &= experiment.query.usable
        if experiment.has_predictions or placeable.sum() < _FEWEST_FAILURES:
            placeable[:] = False
        self.rows = np.flatnonzero(placeable)
        # Positions in `rows`. These failures are drawn, and decide where the groups lie.
        self.sampled = sample(np.arange(len(self.rows)), _MOST_FAILURES)

    @cached_property
    def points(self) -> Floats:
        """Every failure, on the main axes of the sample."""
        vectors = self._vectors(self.rows[self.sampled])
        vectors -= (middle := vectors.mean(axis=0))
        with single_threaded_blas():
            variances, weights = np.linalg.eigh(vectors @ vectors.T)
            axes = vectors.T @ weights[:, -_AXES:] / np.sqrt(variances[-_AXES:].clip(1e-12))
            points = np.concatenate([(self._vectors(rows) - middle) @ axes for rows in _chunks(self.rows)])
        scaled: Floats = points / max(math.sqrt(np.square(points).sum(axis=1).mean()), 1e-6)
        return scaled

    @cached_property
    def groups(self) -> list[Group]:
        """First come those with the most failures that share a trait, beyond its usual share."""
        if not self.rows.size:
            return []
        fewest = int(np.clip(len(self.sampled) // 40, 4, 8))
        drawn = self.points[self.sampled]
        # Each failure joins its nearest one in the sample, so that a group counts all of its failures.
        nearest = [
            (np.vecdot(drawn, drawn) - 2 * part @ drawn.T).argmin(axis=1) for part in _chunks(self.points)
        ]
        labels = dense_groups(drawn, fewest)[np.concatenate(nearest)]
        members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        groups = [self._group(each, len(members)) for each in members if len(each) >= fewest]
        # Most failures, with nothing in common, are the cloud itself rather than a group in it.
        groups = [each for each in groups if each.traits or 2 * len(each.rows) <= len(self.rows)]

        def weight(group: Group) -> tuple[float, int]:
            excess = max((each["share"] - each["usual_share"] for each in group.traits), default=0)
            return excess * len(group.rows), len(group.rows)

        return sorted(groups, key=weight, reverse=True)[:_MOST_GROUPS]

    def summary(self) -> Slice:
        groups = []
        for number, group in enumerate(self.groups, 1):
            name = ", ".join(each["name"] for each in group.traits) or "alike in their features only"
            groups.append(
                {
                    "name": name,
                    "queries": len(group.rows),
                    "rows": self._experiment.query.file_rows(group.rows).tolist(),
                    "traits": group.traits,
                    "view": View(f"Failure group {number} ({name})", group.rows),
                }
            )
        return {"total": int(self.failed.sum()), "sampled": len(self.sampled), "groups": groups}

    def _group(self, members: Ints, groups: int) -> Group:
        points = self.points[members]
        rows = self.rows[members][
            np.argsort(np.square(points - points.mean(axis=0)).sum(axis=1).round(9), kind="stable")
        ]
        is_repeat = np.ones(len(rows), bool)
        is_repeat[np.unique(self._experiment.codes("id").query[rows], return_index=True)[1]] = False
        examples = rows[np.argsort(is_repeat, kind="stable")[:_EXAMPLES]]
        return Group(self.rows[members], examples, self._describe(rows, groups))

    def _vectors(self, rows: Ints) -> Floats:
        """Without features, a query is known by the order in which it puts some of the gallery."""
        experiment = self._experiment
        if experiment.has_features or experiment.matrix is None:
            return experiment.query.unit_rows(rows).astype(np.float64)
        columns = sample(np.arange(len(experiment.gallery)), _MATRIX_COLUMNS)
        scores = experiment.matrix.at(rows[:, None], columns)
        return scores.argsort(axis=1, kind="stable").argsort(axis=1) / len(columns)

    def _describe(self, rows: Ints, groups: int) -> list[Slice]:
        members, found = np.zeros_like(self.failed), list[Slice]()
        members[rows] = True
        for trait in self._traits:
            if (code := self._standing_out(trait, members, groups)) is not None:
                holders = self._matched & (trait.codes == code)
                found.append(
                    {
                        "name": trait.names[code],
                        "column": trait.column,
                        "share": float(holders[rows].mean()),
                        "usual_share": float(holders[self._matched].mean()),
                        "failures": int(self.failed[holders].sum()),
                        "failure_rate": float(self.failed[holders].mean()),
                    }
                )
        return sorted(found, key=lambda each: each["usual_share"] - each["share"])[:_MOST_TRAITS]

    def _standing_out(self, trait: Trait, members: Bools, groups: int) -> int | None:
        """The slice, if any, that holds more of the members than chance allows, given all that are tried."""
        found, held = trait.totals(members), trait.totals(self._matched)
        size, everyone = int(members.sum()), int(self._matched.sum())
        code = int((found - held * size / everyone).argmax())
        if found[code] < size * max(_LEAST_SHARE, _LEAST_LIFT * held[code] / everyone):
            return None
        chance = _chance_of_at_least(int(found[code]), size, int(held[code]), everyone)
        return code if chance * groups * len(self._traits) * len(trait.names) < _FALSE_ALARMS else None


def _chunks(values: Array) -> list[Array]:
    return np.array_split(values, len(values) // _MOST_FAILURES + 1)


def _chance_of_at_least(found: int, drawn: int, held: int, everyone: int) -> float:
    """The hypergeometric tail: `drawn` of `everyone` are taken, of whom `held` have the trait."""

    def log_choices(among: int, taken: int) -> float:
        return math.lgamma(among + 1) - math.lgamma(taken + 1) - math.lgamma(among - taken + 1)

    return sum(
        math.exp(
            log_choices(held, each)
            + log_choices(everyone - held, drawn - each)
            - log_choices(everyone, drawn)
        )
        for each in range(found, min(drawn, held) + 1)
    )
