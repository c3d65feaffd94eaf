"""The figures of one experiment under one protocol, each computed when first asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reid_audit.model.claim import cutoff_of, rank_of
from reid_audit.model.protocol import Protocol
from reid_audit.scoring.ap_forms import AP_FORMS, DENOMINATORS, top_k_ap
from reid_audit.scoring.by_identity import IdentityPass
from reid_audit.scoring.counting import RankCounts
from reid_audit.scoring.metrics import all_matches_within, first_match_within, inverse_negative_penalty
from reid_audit.scoring.ranking import Ranking, rank_within_strata
from reid_audit.support.arrays import Bools, Floats, Ints

_SHALLOW = 100


@dataclass(frozen=True, eq=False)
class Result:
    protocol: Protocol
    ranking: Ranking
    counts: RankCounts
    identities: IdentityPass
    one_set: bool = False

    @property
    def matched(self) -> Bools:
        return self.ranking.matches > 0

    @cached_property
    def weights(self) -> Floats:
        """Each query's weight in the mean; 0 leaves it out."""
        matches = self.ranking.matches
        if self.protocol.gallery == "one-per-id" and self.one_set:
            # An image is a query unless it is the one drawn for the gallery.
            return matches / (matches + 1)
        return np.ones(len(matches)) if self.protocol.unmatched == "zero" else self.matched.astype(np.float64)

    @property
    def scored(self) -> int:
        return int(np.count_nonzero(self.weights))

    @cached_property
    def metrics(self) -> dict[str, float]:
        return {name: self.metric(name) for name in self.protocol.metric_names}

    def minus(self, other: "Result") -> dict[str, float]:
        return {name: self.metric(name) - value for name, value in other.metrics.items()}

    def metric(self, name: str) -> float:
        values, weights = self.weighted(name)
        return float((values * weights).sum() / weights.sum()) if weights.any() else 0.0

    def weighted(self, name: str) -> tuple[Floats, Floats]:
        """Each query's value and weight, whose weighted mean is the metric."""
        weights = self.weights
        if name.startswith("balanced-"):
            identity = self.identities.ids.query + 1
            weights = weights / np.maximum(np.bincount(identity, weights), 1e-9)[identity]
        return self.per_query(name.removeprefix("balanced-")), weights

    def per_query(self, name: str) -> Floats:
        protocol, k, cutoff = self.protocol, rank_of(name), cutoff_of(name)
        if k == 0:
            return np.zeros(len(self.matched))
        if protocol.gallery == "one-per-id" or (k and protocol.cmc == "single-shot"):
            return self._single_shot(name, k)
        if k and protocol.cmc == "identity":
            return first_match_within(self._identity_ranking, k)
        if k and protocol.cmc == "all-shots":
            return self._once(("all-shots", k), lambda: all_matches_within(self.ranking, k))
        if k:
            return self._once(k, lambda: first_match_within(self.ranking, k))
        if cutoff:
            return self._once(
                name, lambda: top_k_ap(str(cutoff), DENOMINATORS[1], self.ranking.head(max(cutoff, _SHALLOW)))
            )
        if name == "mINP":
            return self._once(name, lambda: inverse_negative_penalty(self.ranking))
        return self._once(protocol.ap, lambda: AP_FORMS[protocol.ap](self.ranking))

    def by_gallery_camera(self) -> tuple[Ints, Ints, Floats] | None:
        """Each query against each gallery camera that holds a match, scored on that camera's images alone.

        Gives the query rows, the cameras' codes and the APs; None unless the scorer was asked to count so.
        """
        if self.counts.rivals_in_stratum is None:
            return None
        cells = []
        for queries, cameras, ranking in rank_within_strata(self.counts, self.identities.rules):
            matched = ranking.matches > 0
            cells.append((queries[matched], cameras[matched], AP_FORMS[self.protocol.ap](ranking)[matched]))
        queries, cameras, values = map(np.concatenate, zip(*cells, strict=True))
        return queries, cameras, values

    def with_ranking(self, ranking: Ranking) -> "Result":
        """The same protocol on another order of the same lists."""
        return replace(self, ranking=ranking)

    def tie_bounds(self, name: str) -> tuple[float, float]:
        """The metric under the worst and the best order of ties."""
        worst, best = self.tie_extremes(name)
        return worst.metric(name), best.metric(name)

    def tie_extremes(self, name: str) -> tuple["Result", "Result"]:
        depth = rank_of(name) if self.protocol.cmc != "all-shots" else None
        ranking = (
            self.ranking.head(max(depth, _SHALLOW)) if (depth := depth or cutoff_of(name)) else self.ranking
        )
        if not ranking.tied.size or self.protocol.gallery == "one-per-id":
            return self, self
        # Ranking identities takes a pass of its own, which would give the mean again.
        cmc = "all-shots" if self.protocol.cmc == "all-shots" else "first-match"
        plain = replace(self, protocol=replace(self.protocol, cmc=cmc))
        return plain.with_ranking(ranking.in_order("worst")), plain.with_ranking(ranking.in_order("best"))

    def _once(self, key: object, compute: Callable[[], Floats]) -> Floats:
        if key not in self.ranking.computed:
            self.ranking.computed[key] = compute()
        return self.ranking.computed[key]

    @cached_property
    def _identity_ranking(self) -> Ranking:
        return self.identities.ranking()

    def _single_shot(self, name: str, k: int | None) -> Floats:
        depth = max(*self.protocol.ranks, k or 1)
        expected = self._once(
            ("single-shot", depth), lambda: np.column_stack(self.identities.single_shot(depth))
        )
        cmc, inverse_rank = expected[:, :-1], expected[:, -1]
        if k:
            return cmc[:, min(k, cmc.shape[1]) - 1]
        # With one match, trapezoid AP is half of step AP everywhere but at rank 1.
        is_trapezoid = name == "mAP" and self.protocol.ap == "trapezoid"
        return (inverse_rank + cmc[:, 0]) / 2 if is_trapezoid else inverse_rank
