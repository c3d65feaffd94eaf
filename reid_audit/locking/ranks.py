"""What figures, intervals and paired tests need from one trial. It holds no features and no file names."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np

from reid_audit.evidence.supply import Evidence
from reid_audit.metrics.ap_forms import AP_FORMULAS
from reid_audit.metrics.definitions import is_pooled, metric_named
from reid_audit.metrics.formulas import first_match_within
from reid_audit.metrics.ranking import Ranking
from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.geography import coordinates
from reid_audit.support.arrays import Floats, Ints
from reid_audit.tasks import task_of
from reid_audit.tasks.truth import Groups

# These bound a receipt's size, and the work of reading one. Beyond them, it stores each query's values.
_MOST_TIE_GROUPS, _MOST_TIED_ROWS, _LONGEST_LIST = 1_500_000, 1_000_000_000, 20_000_000


@dataclass(frozen=True, eq=False)
class Ranks:
    """Metrics are computed from `ranking` by their usual definitions. What it cannot give is stored."""

    # The fingerprint of the trial's split.
    split: str
    metric_names: Sequence[str]
    ranking: Ranking
    # The protocol's formula for average precision.
    ap: str
    weights: Floats
    groups: Groups
    # For pairing with another run: a hash of each query's "name" and of its "labels".
    keys: Mapping[str, Ints]
    # A hash of the names of all scored images, in any order. None if they have no names.
    images: int | None
    # By metric: each query's value, as for a CMC over identities; other weights, as for a balanced mean;
    # and the figure itself, if it is one for all queries together.
    stored_values: Mapping[str, Floats] = field(default_factory=dict)
    stored_weights: Mapping[str, Floats] = field(default_factory=dict)
    stored_figures: Mapping[str, float] = field(default_factory=dict)

    def metric(self, name: str) -> float:
        if name in self.stored_figures:
            return self.stored_figures[name]
        values, weights = self.weighted(name)
        return float((values * weights).sum() / weights.sum())

    def weighted(self, name: str) -> tuple[Floats, Floats]:
        values = self.stored_values[name] if name in self.stored_values else self.from_ranking(name)
        return values, self.stored_weights.get(name, self.weights)

    def from_ranking(self, name: str) -> Floats:
        metric = metric_named(name)
        assert metric.per_query is not None
        return metric.per_query(self, metric.parameter)

    def query_groups(self) -> Groups:
        return self.groups

    # The rest is what the metrics' definitions ask for.

    def average_precisions(self) -> Floats:
        return self.ranking.measured(AP_FORMULAS[self.ap])

    def hits_within(self, rank: int) -> Floats:
        return self.ranking.measured(first_match_within, rank)

    def expected_on_one_per_id(self, depth: int) -> None:
        return None

    @property
    def pairs(self) -> NoReturn:
        raise TypeError("ranks hold no scores")

    best_matches = pairs


def ranks_of(evidence: Evidence, metric_names: Sequence[str]) -> Ranks:
    """Whatever the ranking does not give bit for bit is stored, so the figures are exact for any protocol."""
    result, experiment = evidence.audited, evidence.experiment
    ranking = result.ranking
    if not is_small(ranking):
        edges, none = np.zeros_like(ranking.edges), np.zeros(0, np.int64)
        ranking = Ranking(edges, none, none, none, none, none > 0, ranking.matches, ranking.length)
    keys, images = {"labels": _label_hashes(experiment)}, None
    if experiment.has("image"):
        names = _name_hashes(experiment.query)
        if len(np.unique(names)) == len(names):
            keys["name"] = names
        images = int(names.sum() + _name_hashes(experiment.gallery)[~evidence.truth.junk].sum()) % 2**32
    ranks = Ranks(
        evidence.truth.fingerprint(evidence.protocol),
        metric_names,
        ranking,
        evidence.protocol.ap,
        result.weights,
        evidence.truth.query_groups(),
        keys,
        images,
    )
    values, weights, figures = {}, {}, {}
    for name in metric_names:
        if is_pooled(name):
            figures[name] = result.metric(name)
            continue
        own_values, own_weights = result.weighted(name)
        if not np.array_equal(own_values, ranks.from_ranking(name)):
            values[name] = own_values
        if not np.array_equal(own_weights, result.weights):
            weights[name] = own_weights
    return replace(ranks, stored_values=values, stored_weights=weights, stored_figures=figures)


def is_small(ranking: Ranking) -> bool:
    return bool(
        len(ranking.size) <= _MOST_TIE_GROUPS
        and ranking.size.sum(dtype=np.int64) <= _MOST_TIED_ROWS
        and (ranking.before + ranking.size).max(initial=0) <= _LONGEST_LIST
    )


def paired_queries(first: Ranks, later: Ranks) -> Ints | None:
    """For each query of `first`, its row in `later`. None if they cannot be paired.

    Queries with equal labels are in one group. Tests add up each group, so their order does not matter.
    """
    for kind in ("name", "labels"):
        if kind in first.keys and kind in later.keys:
            own, theirs = (np.argsort(each.keys[kind], kind="stable") for each in (first, later))
            # Renumbered ids may be the same numbers, so the groups' matches must agree as well.
            if np.array_equal(first.keys[kind][own], later.keys[kind][theirs]):
                rows: Ints = theirs[np.argsort(own)]
                if _have_equal_matches(first, later, rows):
                    return rows
    rows = np.arange(len(later.weights))
    if len(first.weights) != len(rows) or not _have_equal_matches(first, later, rows):
        return None
    if first.groups.unit != later.groups.unit:
        return rows
    columns = np.stack([first.groups.codes, later.groups.codes])
    sizes = {np.unique(columns, axis=1).shape[1], *(len(np.unique(each)) for each in columns)}
    return rows if len(sizes) == 1 else None


def _have_equal_matches(first: Ranks, later: Ranks, rows: Ints) -> bool:
    return np.array_equal(first.ranking.matches, later.ranking.matches[rows]) and np.allclose(
        first.weights, later.weights[rows]
    )


def _name_hashes(side: Side) -> Ints:
    """A hash of each name, without its folders and extension, which differ between machines."""
    names = (cell.replace("\\", "/").rpartition("/")[2] for cell in side.column("image").tolist())
    return _hashes(name.rpartition(".")[0] or name for name in names)


def _label_hashes(experiment: Experiment) -> Ints:
    """A hash of each query's coordinates, or else of its id and camera."""
    if located := task_of(experiment).position_columns(experiment):
        columns = list(coordinates(experiment.query, located).round(5 if "lat" in located else 1).T)
    else:
        labels = map(experiment.codes, ("id", "camera"))
        columns = [np.array([*codes.names, ""], dtype=object)[codes.query] for codes in labels]
    return _hashes(map(str, zip(*(each.tolist() for each in columns), strict=True)))


def _hashes(texts: Iterable[str]) -> Ints:
    return np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], np.int64)
