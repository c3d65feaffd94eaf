"""How well labels and scores agree, from a sample of pairs, so that many row orders can be tried.

The measure is the share of cases in which a match outranks a random gallery row: 0.5 is chance. No ignore
rule applies, because misplaced labels let ignored matches back in, and that can raise mAP.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.support.arrays import Floats, Ints
from reid_audit.tasks import truth_of
from reid_audit.tasks.truth import Truth

SAMPLE = 2048
CHANCE = 0.5
# A score is evidence only this many standard errors above chance, since about 200 orders may be tried.
_SURE = 4.0
# An order that agrees less than this is rejected, however poor the others are.
_WORKING = 0.7
_SMALLEST_GAIN, _FEWEST_QUERIES = 0.015, 10
# With no more pairs than this, one matrix product is faster than gathering rows for every order.
_FEW_PAIRS = 2_000_000
_VALUES_AT_A_TIME = 1 << 17


@dataclass(frozen=True, eq=False)
class Agreement:
    """For each sampled case, 1 if the match won, 0 if it lost, 0.5 for a tie or a broken row."""

    wins: Floats
    queries: Ints
    gallery: Ints

    @cached_property
    def mean(self) -> float:
        return float(self.wins.mean()) if self.wins.size else CHANCE

    @property
    def cannot_be_beaten(self) -> bool:
        return self.mean + _SMALLEST_GAIN >= 1

    def may_beat(self, standing: "Agreement") -> bool:
        """For a small sample: whether the whole one could still show this order to be the better."""
        return bool(self.mean + _SURE * 0.5 / np.sqrt(len(self.wins)) > max(standing.mean, _WORKING))

    def deviations_from_chance(self, independent_rows: int | None = None) -> float:
        """How many standard errors it lies above chance.

        By default, only distinct queries are independent.
        """
        rows = independent_rows or len(np.unique(self.queries))
        variance = 1 / 12 / max(rows, 1) + 1 / 4 / max(len(self.wins), 1)
        return float((self.mean - CHANCE) / np.sqrt(variance))

    def rescues(self, standing: "Agreement", share: float, independent_rows: int | None = None) -> bool:
        """Whether this is surely above chance, while `standing` has less than `share` of its lead."""
        return (
            self.mean > _WORKING
            and self.deviations_from_chance(independent_rows) > _SURE
            and standing.mean - CHANCE < share * (self.mean - CHANCE)
        )

    def clearly_beats(self, standing: "Agreement") -> bool:
        """A paired test by query, since one query's cases are not independent."""
        gain = self.wins - standing.wins
        _, query = np.unique(self.queries, return_inverse=True)
        spread = np.linalg.norm(np.bincount(query, gain - gain.mean())) / len(gain)
        is_clear = query.max() + 1 >= _FEWEST_QUERIES and gain.mean() > max(_SMALLEST_GAIN, _SURE * spread)
        return bool(is_clear and self.mean > _WORKING)


class Alignment:
    def __init__(self, experiment: Experiment, truth: Truth) -> None:
        self._experiment = experiment
        random = np.random.default_rng(0)
        query, gallery = truth.pairs
        # Every query counts alike, however many matches it has.
        edges, sizes = truth.pair_edges, truth.match_counts
        matched = np.flatnonzero(sizes)
        drawn = matched[np.resize(random.permutation(len(matched)), SAMPLE if len(matched) else 0)]
        chosen = np.array(
            [
                edges[row] + truth.matching[edges[row] : edges[row + 1]].nonzero()[0][place]
                for row, place in zip(drawn.tolist(), random.integers(sizes[drawn]).tolist(), strict=True)
            ],
            np.int64,
        )
        self._cases = (
            query[chosen],
            gallery[chosen],
            random.integers(len(experiment.gallery), size=len(chosen)),
        )

    @staticmethod
    def of(experiment: Experiment) -> "Alignment":
        """The same measure for a changed experiment."""
        return Alignment(experiment, truth_of(experiment))

    @cached_property
    def standing(self) -> Agreement:
        """The agreement of the rows as they are now."""
        return self.under()

    def under(self, order: Ints | None = None, cases: int = SAMPLE, transposed: bool = False) -> Agreement:
        """Agreement if label row i had the scores of row `order[i]`, counting queries first, then gallery."""
        cut = len(self._experiment.query)
        query, match, rival = (rows[:cases] for rows in self._cases)
        rows = np.stack([query, cut + match, cut + rival])
        rows = rows if order is None else order[rows]
        return Agreement(self.wins(rows[0], rows[1], rows[2], transposed), query, match)

    def wins(self, own: Ints, match: Ints, rival: Ints, transposed: bool = False) -> Floats:
        """As in `Agreement`, for any rows, counting queries first."""
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            one, other = self._similarities(own, np.stack([match, rival]), transposed)
        wins: Floats = CHANCE + ((one > other) * 0.5 - (one < other) * 0.5)
        return wins

    def similarities(self, query: Ints, gallery: Ints) -> Floats:
        """The scores of single pairs, from the matrix or else as cosines. Higher is more alike."""
        experiment = self._experiment
        if experiment.matrix is not None:
            return self._similarities(query, len(experiment.query) + gallery, transposed=False)
        cosines: Floats = np.vecdot(experiment.query.unit_rows(query), experiment.gallery.unit_rows(gallery))
        return cosines

    def _similarities(self, query: Ints, others: Ints, transposed: bool) -> Floats:
        cut, matrix = len(self._experiment.query), self._experiment.matrix
        if matrix is not None:
            values = (
                (matrix.transposed() if transposed else matrix).at(query, others - cut).astype(np.float64)
            )
            return values if matrix.higher_is_better else -values
        keeps_sides = (query < cut).all() and (others >= cut).all()
        if keeps_sides and cut * len(self._experiment.gallery) <= _FEW_PAIRS:
            return self._all_cosines[query, others - cut]
        # A few rows at a time stay in the cache.
        step = _VALUES_AT_A_TIME // self._experiment.query.stored.shape[1] + 1
        parts = (slice(start, start + step) for start in range(0, max(len(query), 1), step))
        return np.hstack([self._cosines(query[part], others[:, part]) for part in parts])

    def _cosines(self, query: Ints, others: Ints) -> Floats:
        """Times the query's length."""
        own = self._vectors(query)
        return np.stack(
            [np.vecdot(own, each) / np.sqrt(np.vecdot(each, each)) for each in map(self._vectors, others)]
        )

    @cached_property
    def _all_cosines(self) -> Floats:
        """Each query's row is left at the query's own length. NaN where a row is broken."""
        query, gallery = self._experiment.query, self._experiment.gallery
        cosines: Floats = query.vectors @ gallery.unit_rows().T
        cosines[:, ~gallery.usable] = np.nan
        return cosines

    def _vectors(self, rows: Ints) -> Floats:
        query, gallery = self._experiment.query, self._experiment.gallery
        in_query = rows < len(query)
        if in_query.all():
            return query.pick(rows)
        vectors = gallery.pick(np.maximum(rows - len(query), 0))
        vectors[in_query] = query.pick(rows[in_query])
        return vectors
