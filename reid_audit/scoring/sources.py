"""Which scores a protocol ranks by: stored ones, those of the features, or post-processed ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from reid_audit.model.experiment import Experiment
from reid_audit.model.protocol import Protocol
from reid_audit.scoring.blocks import MatrixScores, Scores, in_threads
from reid_audit.scoring.features import FeatureScores
from reid_audit.scoring.neighbours import Neighbours, find_neighbours
from reid_audit.scoring.pooling import with_pooled_queries
from reid_audit.scoring.predicted import PredictedScores
from reid_audit.scoring.query_expansion import with_expanded_queries
from reid_audit.scoring.reranking import RerankedScores
from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.support.cores import worker_count

_EXPANSION_NEIGHBOURS = 5


class Sources:
    """Builds each once. Finding neighbours is the slow step, so every variant shares it where it can.

    `pool` marks the gallery rows that post-processing may draw on. Loaders remove junk before it.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._built: dict[object, Scores] = {}
        self._neighbours: dict[tuple[object, str], Neighbours] = {}

    def under(self, protocol: Protocol, pool: Bools) -> Scores:
        key = _key(protocol, pool)
        if key not in self._built:
            self._built[key] = self._build(protocol, pool)
        return self._built[key]

    def prepare(self, protocols: Sequence[Protocol], pool: Bools) -> None:
        """Build together those that post-process the same features, which is faster than one by one."""
        if wanted := [each for each in protocols if _key(each, pool) not in self._built]:
            self._neighbours_for(wanted, pool)
            # Forms that differ only in their power share the slowest step, so they must not run side by side.
            wanted.sort(key=lambda each: (each.rerank_with.power, -each.rerank_with.k1))
            in_threads(partial(self.under, pool=pool), wanted, "Re-ranking")

    def _build(self, protocol: Protocol, pool: Bools) -> Scores:
        if protocol.rerank:
            return RerankedScores(self._neighbours_for([protocol], pool), *protocol.rerank_with)
        experiment = with_pooled_queries(self._experiment) if protocol.multi_query else self._experiment
        if protocol.query_expansion:
            neighbours = self._neighbours_for([protocol], pool)
            experiment = with_expanded_queries(experiment, neighbours, _EXPANSION_NEIGHBOURS)
        if experiment.has_predictions:
            return PredictedScores(experiment)
        if experiment.matrix is not None and protocol.metric == "given":
            return MatrixScores(experiment.matrix)
        return FeatureScores(experiment.query, experiment.gallery)

    def _neighbours_for(self, protocols: Sequence[Protocol], pool: Bools) -> Neighbours:
        """Finds those that all of them need, and gives the first one's."""
        earlier, metrics, depths = zip(*map(_needs, protocols), strict=True)
        features = _key(earlier[0], pool), pool.tobytes()
        missing = {
            metric: depth
            for depth, metric in sorted(zip(depths, metrics, strict=True))
            if (known := self._neighbours.get((features, metric))) is None or known.depth < depth
        }
        if missing:
            scores = self.under(earlier[0], pool)
            assert isinstance(scores, FeatureScores)
            for found in find_neighbours(scores, pool, missing):
                self._neighbours[features, found.metric] = found
        return self._neighbours[features, metrics[0]]


def _key(protocol: Protocol, pool: Bools) -> object:
    reranking = (protocol.metric, protocol.rerank_with) if protocol.rerank else None
    pooled = pool.tobytes() if protocol.is_post_processed else None
    return protocol.metric == "given", protocol.multi_query, protocol.query_expansion, reranking, pooled


def _needs(protocol: Protocol) -> tuple[Protocol, str, int]:
    """For its last step: the protocol without that step, and the metric and depth of the neighbours there."""
    if protocol.rerank:
        return replace(protocol, rerank=False), protocol.metric, protocol.rerank_with.k1 + 1
    return replace(protocol, query_expansion=False), "cosine", _EXPANSION_NEIGHBOURS


class SourcesOfSome(Sources):
    """For a sample of the queries. Re-ranking draws on all of them, so the scores are the whole's."""

    def __init__(self, whole: Sources, rows: Ints) -> None:
        self._whole, self._rows = whole, rows
        self._views: dict[Scores, Scores] = {}

    def under(self, protocol: Protocol, pool: Bools) -> Scores:
        scores = self._whole.under(protocol, pool)
        return self._views.setdefault(scores, _SomeRows(scores, self._rows))


class _SomeRows:
    def __init__(self, scores: Scores, rows: Ints) -> None:
        self._scores, self._rows = scores, rows
        self.shape = len(rows), scores.shape[1]
        self.block_rows = min(scores.block_rows, -(-len(rows) // worker_count()))

    def blocks(self, rows: Ints, metrics: Sequence[str]) -> Iterator[Floats]:
        return self._scores.blocks(self._rows[rows], metrics)

    def failed(self, rows: Ints, block: Floats, metric: str) -> Bools:
        return self._scores.failed(self._rows[rows], block, metric)
