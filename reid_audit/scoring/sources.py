"""Which scores a protocol ranks by: stored ones, those of the features, or post-processed ones."""

from collections.abc import Iterator, Sequence

from reid_audit.arrays import Bools, Floats, Ints
from reid_audit.cores import worker_count
from reid_audit.experiment import Experiment
from reid_audit.protocol import Protocol
from reid_audit.scoring.blocks import MatrixScores, Scores
from reid_audit.scoring.features import FeatureScores
from reid_audit.scoring.neighbours import Neighbours
from reid_audit.scoring.pooling import with_pooled_queries
from reid_audit.scoring.predicted import PredictedScores
from reid_audit.scoring.query_expansion import with_expanded_queries
from reid_audit.scoring.reranking import RerankedScores

_EXPANSION_NEIGHBOURS = 5


class Sources:
    """Builds each once. Finding neighbours is the slow step, so every variant shares it where it can."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._built: dict[object, Scores] = {}
        self._neighbours: dict[object, Neighbours] = {}
        # Set by whoever knows that deeper lists will be wanted later.
        self.least_depth = 0

    def under(self, protocol: Protocol, pool: Bools) -> Scores:
        """`pool` marks the gallery rows that post-processing may draw on. Loaders remove junk before it."""
        reranks, expands = protocol.rerank == "yes", protocol.query_expansion == "yes"
        features = protocol.multi_query, expands, pool.tobytes() if reranks or expands else None
        key = features, (protocol.metric, protocol.rerank_with) if reranks else None
        if key not in self._built:
            experiment = with_pooled_queries(self._experiment) if protocol.multi_query else self._experiment
            if expands:
                plain = protocol.multi_query, False, features[2]
                neighbours = self._neighbours_in(plain, experiment, pool, "cosine", _EXPANSION_NEIGHBOURS)
                experiment = with_expanded_queries(experiment, neighbours, _EXPANSION_NEIGHBOURS)
            if reranks:
                k1, k2, blend, power = protocol.rerank_parameters
                neighbours = self._neighbours_in(features, experiment, pool, protocol.metric, k1 + 1)
                self._built[key] = RerankedScores(neighbours, k1, k2, blend, power)
            else:
                self._built[key] = _plain(experiment)
        return self._built[key]

    def _neighbours_in(
        self, features: object, experiment: Experiment, pool: Bools, metric: str, depth: int
    ) -> Neighbours:
        known = self._neighbours.get((features, metric))
        if known is None or known.depth < depth:
            known = Neighbours(
                experiment.query, experiment.gallery, pool, metric, max(depth, self.least_depth)
            )
            self._neighbours[features, metric] = known
        return known


def _plain(experiment: Experiment) -> Scores:
    if experiment.has_predictions:
        return PredictedScores(experiment)
    if experiment.matrix is not None:
        return MatrixScores(experiment.matrix)
    return FeatureScores(experiment.query, experiment.gallery)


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
