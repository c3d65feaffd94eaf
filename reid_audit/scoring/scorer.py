"""Scores one experiment under any protocol, with as few passes over the scores as it can."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import chain

import numpy as np

from reid_audit.metrics.ranking import Ranking
from reid_audit.model.experiment import Experiment
from reid_audit.model.protocol import Protocol
from reid_audit.scoring.blocks import Scores
from reid_audit.scoring.by_identity import IdentityPass
from reid_audit.scoring.counting import Layout, RankCounts, count_ranks
from reid_audit.scoring.features import FeatureScores
from reid_audit.scoring.misses import MissRule
from reid_audit.scoring.narrowed import NarrowedScores, whole_scores
from reid_audit.scoring.predicted import PredictedScores
from reid_audit.scoring.ranking import Rules, rank
from reid_audit.scoring.result import Result
from reid_audit.scoring.shards import count_features
from reid_audit.scoring.sources import Sources, SourcesOfSome
from reid_audit.support.arrays import Bools, Ints
from reid_audit.tasks import task_of, truth_of
from reid_audit.tasks.truth import Search

SETTINGS_AFTER_RANKING = ("ap", "cmc", "unmatched", "gallery", "balanced", "ranks", "measure")
FEATURE_METRICS = ("cosine", "euclidean", "dot")
# With more related pairs than this, counts and rankings are too large to keep in case they are wanted.
MANY_PAIRS = 1 << 20
_KEPT_RANKINGS = 4
_Ranked = tuple[Ranking, RankCounts, IdentityPass]


class Gather(IntEnum):
    """What the first pass over the scores finds. Each level includes those before it."""

    RANKS = 0
    # Each match's rank within its own gallery camera, for the breakdown by camera pair.
    CAMERAS = 1
    # Each query's best wrong answers, for the HTML page. Otherwise they take a pass of their own.
    MISSES = 2


@dataclass(frozen=True, eq=False)
class _Pass:
    """Counts from one pass, and which protocols they can serve."""

    counts: RankCounts
    metric: str
    site: str | None
    tells_distractors: bool

    def serves(self, metric: str, site: str | None, distractors: bool) -> bool:
        return self.metric == metric and site in (None, self.site) and self.tells_distractors >= distractors


class Scorer:
    def __init__(
        self,
        experiment: Experiment,
        removable: Sequence[Bools] = (),
        gather: Gather = Gather.RANKS,
        reach: float = 0,
        sources: Sources | None = None,
        for_search: bool = False,
    ) -> None:
        """`removable` lists sets of gallery rows that `score` may be asked to leave out.

        `sources` are another scorer's, if the scores are the same.
        With `for_search`, the first pass already counts all that explaining a claim may want.
        """
        self.experiment = experiment
        self.truth = truth_of(experiment, reach)
        self._removable, self._gather = removable, gather
        self.sources = sources or Sources(experiment)
        self._passes: defaultdict[Scores, list[_Pass]] = defaultdict(list)
        self._narrowed: dict[tuple[Scores, Search], Scores] = {}
        self._recent: dict[tuple[Protocol, tuple[int, ...]], _Ranked] = {}
        self._wider: Scorer | None = None
        self._before_relabelling: Scorer | None = None
        self._for_search = for_search

    def score(self, protocol: Protocol, without: tuple[int, ...] = ()) -> Result:
        """`without` picks sets from `removable`."""
        if not self.truth.covers(protocol):
            self._wider = self._wider or Scorer(
                self.experiment, self._removable, reach=protocol.reach, sources=self.sources
            )
            return self._wider.score(protocol, without)
        return Result(protocol, *self._ranked(ranking_settings(protocol), without), self.experiment.one_set)

    def best_misses(self, protocol: Protocol) -> Ints:
        """For each query, the gallery rows of the first wrong answers in its list."""
        counts = self._counts(protocol, self.scores(protocol))
        noted = counts.layout.miss_rule
        if counts.misses is None or noted is None or noted.protocol != ranking_settings(protocol):
            layout = replace(self._layout(None, distractors=False), miss_rule=self._miss_rule(protocol))
            (counts,) = _count(self.scores(protocol), layout, [protocol.metric])
        assert counts.misses is not None
        return counts.misses.rows

    def _miss_rule(self, protocol: Protocol) -> MissRule:
        (match, ignored), site = self.truth.roles(protocol), self.truth.dropped_site(protocol)
        sites = None if site is None else self.truth.sites(site)
        return MissRule(ranking_settings(protocol), self._dropped(protocol), match | ignored, sites)

    def of_queries(self, rows: Ints) -> "Scorer":
        """A scorer of these queries alone, on the same scores."""
        return Scorer(self.experiment.take("query", rows), sources=SourcesOfSome(self.sources, rows))

    def relabelled(self, experiment: Experiment, for_search: bool = False) -> "Scorer":
        """A scorer of the same scores under other labels. If the same rows are related, it needs no pass."""
        scorer = Scorer(experiment, sources=self.sources, for_search=for_search)
        scorer._before_relabelling = self
        return scorer

    def scores(self, protocol: Protocol, without: tuple[int, ...] = ()) -> Scores:
        scores = self.sources.under(protocol, self._pool(protocol, without))
        if (search := self.truth.search(protocol)) is None:
            return scores
        return self._narrowed.setdefault((scores, search), NarrowedScores(scores, search))

    def prepare(self, protocols: Sequence[Protocol]) -> None:
        """For protocols that differ only in how they post-process."""
        pool = self._pool(protocols[0])
        self.sources.prepare([each for each in protocols if (self._pool(each) == pool).all()], pool)

    def _pool(self, protocol: Protocol, without: tuple[int, ...] = ()) -> Bools:
        """The gallery rows that post-processing draws on. layumi's baseline ignores junk only afterwards."""
        if protocol.rerank and protocol.rerank_with.form == "layumi":
            protocol = replace(protocol, junk="keep")
        return ~self._dropped(protocol, without)

    @property
    def _is_heavy(self) -> bool:
        return len(self.truth.pairs[0]) > MANY_PAIRS

    def _ranked(self, protocol: Protocol, without: tuple[int, ...]) -> _Ranked:
        """Keeps the few that were used last."""
        ranked = self._recent.pop((protocol, without), None)
        for oldest in list(self._recent)[: None if self._is_heavy else -_KEPT_RANKINGS + 1]:
            del self._recent[oldest]
        self._recent[protocol, without] = ranked = ranked or self._rank(protocol, without)
        return ranked

    def _rank(self, protocol: Protocol, without: tuple[int, ...]) -> _Ranked:
        scores = self.scores(protocol, without)
        counts = self._counts(protocol, scores)
        kept_classes = np.ones(counts.rivals.shape[1], bool)
        kept_classes[counts.layout.classes[self._dropped(protocol, without)]] = False
        rules = Rules(
            *self.truth.roles(protocol), kept_classes, self.truth.dropped_site(protocol) is not None
        )
        identities = IdentityPass(scores, protocol.metric, counts.layout, rules, self.experiment.codes("id"))
        ranking = rank(counts, rules)
        if (search := self.truth.search(protocol)) is not None:
            ranking = replace(ranking, matches=search.matches(protocol))
        return ranking, counts, identities

    def _dropped(self, protocol: Protocol, without: tuple[int, ...] = ()) -> Bools:
        dropped = self.truth.junk & (protocol.junk == "ignore")
        if protocol.distractors == "drop":
            dropped |= self.truth.distractors
        for position in without:
            dropped |= self._removable[position]
        return dropped

    def _counts(self, protocol: Protocol, scores: Scores) -> RankCounts:
        passes = self._passes[scores]
        site, distractors = self.truth.dropped_site(protocol), protocol.distractors == "drop"
        for done in chain(passes, self._inherited(scores)):
            if done.serves(protocol.metric, site, distractors):
                return done.counts
        metrics, is_first = [protocol.metric], not any(self._passes.values())
        is_features, any_site = isinstance(scores, FeatureScores), site or self._likely_site(protocol)
        pools_queries = protocol.multi_query and not protocol.is_post_processed
        if self._is_heavy:
            self._keep_first_pass_only()
        elif passes or (self._for_search if is_first else pools_queries):
            # A second pass means that a claim is being explained, so count all that the search may want.
            site, distractors = any_site, True
            metrics += [each for each in FEATURE_METRICS if is_features and each != protocol.metric]
        layout = self._layout(site, distractors)
        # The last bits of a product depend on its block, which must not depend on what else is counted.
        if any_site and (site or is_features):
            layout = replace(layout, order=np.argsort(self.truth.sites(any_site).query, kind="stable"))
        gather = self._gather if is_first else Gather.RANKS
        if (
            gather >= Gather.CAMERAS
            and task_of(self.experiment).has_cameras
            and self.experiment.has("camera")
        ):
            cameras = self.experiment.codes("camera").gallery
            layout = replace(layout, strata=np.where(self._dropped(protocol), -1, cameras))
        if gather >= Gather.MISSES:
            layout = replace(layout, miss_rule=self._miss_rule(protocol))
        counted = _count(scores, layout, metrics)
        for source in dict.fromkeys([scores, whole_scores(scores)]):
            if isinstance(source, NarrowedScores | PredictedScores):
                counted = list(map(source.completed, counted))
        passes += [
            _Pass(counts, metric, site, distractors) for counts, metric in zip(counted, metrics, strict=True)
        ]
        return counted[0]

    def _inherited(self, scores: Scores) -> Iterator[_Pass]:
        """The passes made before relabelling, without what they counted by site or for distractors."""
        if (earlier := self._before_relabelling) is None:
            return
        own, theirs = ((*truth.pairs, truth.junk) for truth in (self.truth, earlier.truth))
        if all(map(np.array_equal, own, theirs)):
            for each in earlier._passes.get(scores, ()):
                yield _Pass(replace(each.counts), each.metric, site=None, tells_distractors=False)

    def _likely_site(self, protocol: Protocol) -> str | None:
        """The column by which some deviation from the protocol drops rows."""
        camera_rule = "whole-camera" if self.experiment.has("camera") else "off"
        return self.truth.dropped_site(replace(protocol, camera_rule=camera_rule, sequence_rule="ignore"))

    def _layout(self, site: str | None, distractors: bool) -> Layout:
        classes: Ints = self.truth.junk.astype(np.int64)
        for rows in [*self._removable, *([self.truth.distractors] if distractors else [])]:
            classes = np.unique(2 * classes + rows, return_inverse=True)[1]
        return Layout(*self.truth.pairs, classes, None if site is None else self.truth.sites(site))

    def _keep_first_pass_only(self) -> None:
        for position, passes in enumerate(self._passes.values()):
            del passes[0 if position else 1 :]


def _count(scores: Scores, layout: Layout, metrics: Sequence[str]) -> list[RankCounts]:
    if isinstance(scores, FeatureScores):
        return count_features(scores, layout, metrics)
    return count_ranks(scores, layout, metrics)


def ranking_settings(protocol: Protocol) -> Protocol:
    """The protocol with defaults for every setting that acts only after the lists are ranked."""
    return replace(protocol, **{name: getattr(Protocol, name) for name in SETTINGS_AFTER_RANKING})
