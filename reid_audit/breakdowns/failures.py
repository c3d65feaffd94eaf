"""Groups the rank-1 failures that look alike, and says what sets each group apart."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from reid_audit.breakdowns.clustering import dense_groups
from reid_audit.breakdowns.traits import Trait
from reid_audit.metrics.formulas import first_match_within
from reid_audit.model.experiment import Experiment
from reid_audit.report.values import Slice
from reid_audit.scoring.blocks import single_threaded_blas
from reid_audit.scoring.result import Result
from reid_audit.support.arrays import Bools, Floats, Ints

SEED = 0
_MOST_FAILURES, _FEWEST_FAILURES = 400, 8
_MATRIX_COLUMNS = 512
# Density means little in hundreds of dimensions.
_AXES = 8
_MOST_GROUPS, _MOST_TRAITS = 6, 3
# A trait describes a group if this share of it has the trait, and that is this many times the usual share.
_LEAST_SHARE, _LEAST_LIFT = 0.4, 1.25
_FALSE_ALARMS = 0.05


def sample(rows: Ints, most: int) -> Ints:
    """Seeded, and in the order given."""
    return rows[np.sort(np.random.default_rng(SEED).choice(len(rows), min(most, len(rows)), replace=False))]


class Failures:
    def __init__(self, experiment: Experiment, audited: Result, traits: Sequence[Trait]) -> None:
        self._experiment, self._traits, self._matched = experiment, traits, audited.matched
        self.failed: Bools = audited.matched & (first_match_within(audited.ranking, 1) <= 0.5)
        placeable = self.failed & ~audited.counts.failed
        if experiment.has_features:
            placeable &= experiment.query.usable
        if experiment.has_predictions or placeable.sum() < _FEWEST_FAILURES:
            placeable[:] = False
        # The failures that are grouped and drawn.
        self.rows = sample(np.flatnonzero(placeable), _MOST_FAILURES)

    @cached_property
    def points(self) -> Floats:
        """The features' main axes, and one for each slice that goes with failing."""
        vectors = self._vectors()
        vectors -= vectors.mean(axis=0)
        with single_threaded_blas():
            variances, axes = np.linalg.eigh(vectors @ vectors.T)
        points = axes[:, -_AXES:] * np.sqrt(variances[-_AXES:].clip(0))
        points /= max(math.sqrt(np.square(points).sum(axis=1).mean()), 1e-6)
        # Features need not record why a query is hard, so failures with a likely cause are drawn together.
        causes = [
            2.0 * (trait.codes[self.rows] == code)
            for trait in self._traits
            if trait.column != "id" and (code := self._standing_out(trait, self.failed, 0, 1)) is not None
        ]
        return np.column_stack([points, *causes])

    @cached_property
    def groups(self) -> list[tuple[Ints, list[Slice]]]:
        """Each group's query rows and traits. First come those whose trait explains the most failures."""
        if not self.rows.size:
            return []
        fewest = int(np.clip(len(self.rows) // 40, 4, 8))
        labels = dense_groups(self.points, fewest)
        members = [self.rows[labels == label] for label in range(labels.max() + 1)]
        described = [(rows, self._describe(rows, len(members))) for rows in members if len(rows) >= fewest]
        # Most failures, with nothing in common, are the cloud itself rather than a group in it.
        described = [
            (rows, traits) for rows, traits in described if traits or 2 * len(rows) <= len(self.rows)
        ]
        usual_rate = self.failed.sum() / self._matched.sum()

        def weight(group: tuple[Ints, list[Slice]]) -> tuple[float, int]:
            rows, traits = group
            explained = (
                each["share"] * len(rows) * (1 - usual_rate / each["failure_rate"]) for each in traits
            )
            return max(explained, default=-math.inf), len(rows)

        return sorted(described, key=weight, reverse=True)[:_MOST_GROUPS]

    def summary(self) -> Slice:
        groups = [
            {
                "name": ", ".join(each["name"] for each in traits) or "no shared trait",
                "queries": len(rows),
                "rows": self._experiment.query.file_rows(rows).tolist(),
                "traits": traits,
            }
            for rows, traits in self.groups
        ]
        return {"total": int(self.failed.sum()), "sampled": len(self.rows), "groups": groups}

    def _vectors(self) -> Floats:
        """Without features, a query is known by the order in which it puts some of the gallery."""
        experiment = self._experiment
        if experiment.has_features or experiment.matrix is None:
            return experiment.query.unit_rows(self.rows).astype(np.float64)
        columns = sample(np.arange(len(experiment.gallery)), _MATRIX_COLUMNS)
        scores = experiment.matrix.at(self.rows[:, None], columns)
        return scores.argsort(axis=1, kind="stable").argsort(axis=1) / len(columns)

    def _describe(self, rows: Ints, groups: int) -> list[Slice]:
        members, found = np.zeros_like(self.failed), list[Slice]()
        members[rows] = True
        for trait in self._traits:
            if (code := self._standing_out(trait, members, _LEAST_SHARE, groups)) is not None:
                holders = self._matched & (trait.codes == code)
                found.append(
                    {
                        "name": trait.names[code],
                        "column": trait.column,
                        "share": float(holders[rows].mean()),
                        "usual_share": float(holders[self._matched].mean()),
                        "failure_rate": float(self.failed[holders].mean()),
                    }
                )
        return sorted(found, key=lambda each: each["usual_share"] - each["share"])[:_MOST_TRAITS]

    def _standing_out(self, trait: Trait, members: Bools, least_share: float, groups: int) -> int | None:
        """The slice, if any, that holds more of the members than chance allows, given all that are tried."""
        found, held = trait.totals(members), trait.totals(self._matched)
        size, everyone = int(members.sum()), int(self._matched.sum())
        code = int((found - held * size / everyone).argmax())
        if found[code] < size * max(least_share, _LEAST_LIFT * held[code] / everyone):
            return None
        chance = _chance_of_at_least(int(found[code]), size, int(held[code]), everyone)
        return code if chance * groups * len(self._traits) * len(trait.names) < _FALSE_ALARMS else None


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
