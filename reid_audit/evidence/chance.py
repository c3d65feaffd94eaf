"""Whether the scores are no better than chance: as a whole, or in one run of rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reid_audit.evidence.alignment import Alignment
from reid_audit.evidence.health import Health, unit_sample
from reid_audit.evidence.renumbering import Processes, numbered_per_process
from reid_audit.metrics.formulas import first_match_within
from reid_audit.metrics.ranking import Ranking
from reid_audit.model.experiment import SIDES, SideName
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.support.wording import listing
from reid_audit.tasks import task_of

# Fewer identities than this can be at chance by bad luck.
_FEWEST_IDENTITIES = 8
# Depths: a working model stays under the first, and a lost run lies above the last.
_GOOD, _BETWEEN, _LOST = 0.2, 0.3, 0.4
_SHORTEST_RUN = 12
# With ids numbered per process, a third or more of the matches are strangers, and the depth is above this.
_MANY_STRANGERS = 0.12
_NEARLY_ALL = 0.8
# Even a weak model groups the images of one id this well. Rows that are out of step give 0.5.
_COHERENT = 0.7
# In standard errors. The run is the worst of all that there are, so it needs many.
_SURPRISING = 7


@dataclass(frozen=True)
class LostRun:
    """Consecutive rows whose matches rank at chance while the other rows' do not."""

    side: SideName
    start: int
    end: int
    # Names the cameras, or other groups of rows, that fail as a whole and so account for the run.
    failing_group: str | None


class Chance:
    """Works on each match's depth: the share of the wrong answers that outrank it. Chance is 0.5."""

    def __init__(self, scorer: Scorer, audited: Result, health: Health) -> None:
        self._experiment = experiment = scorer.experiment
        self._truth = scorer.truth
        self._task, self._health = task_of(experiment), health
        # Without sequences, these are the lists that `camera-overlap` has already ranked.
        plain = replace(audited.protocol, camera_rule="off")
        if experiment.has("sequence"):
            plain = replace(plain, sequence_rule="keep")
        self._ranking = (scorer.score(plain) if self._task.has_cameras else audited).ranking

    def _depths_of(self, ranking: Ranking) -> tuple[Floats, Bools]:
        """Per group: its depth, and whether it has one. The depth is 0 where it has none."""
        misses = ranking.for_groups(ranking.length - ranking.matches)
        sound = (misses > 0) & ~self._health.broken_gallery.take(ranking.gallery)
        ahead = ranking.before - ranking.hits_before + (ranking.size - ranking.hits) / 2
        return np.divide(ahead, misses, out=np.zeros_like(ahead), where=sound), sound

    @cached_property
    def _by_row(self) -> dict[SideName, tuple[Ints, Floats]]:
        """For each side: the rows that have a depth, and the mean depth of each."""
        width = len(self._experiment.gallery)

        def totals(part: Ranking) -> tuple[Floats, Floats]:
            values = self._depths_of(part)
            by_query = np.stack([part.total(each) for each in values])
            return by_query, np.stack([np.bincount(part.gallery, each, width) for each in values])

        by_query, by_gallery = [], np.zeros((2, width))
        for queries, gallery in self._ranking.map_parts(totals):
            by_query.append(queries)
            by_gallery += gallery
        means: dict[SideName, tuple[Ints, Floats]] = {}
        for name, (total, sizes) in zip(SIDES, (np.hstack(by_query), by_gallery), strict=True):
            rows = np.flatnonzero(sizes)
            means[name] = rows, total[rows] / sizes[rows]
        return means

    @cached_property
    def _by_match(self) -> tuple[Floats, dict[SideName, Ints]]:
        """Each match's depth, and its row on each side. This is large, and needed only for a suspect run."""
        depth, sound = self._depths_of(self._ranking)
        return depth[sound], {"query": self._ranking.query[sound], "gallery": self._ranking.gallery[sound]}

    @cached_property
    def depth(self) -> float:
        _, depths = self._by_row["query"]
        return float(depths.mean()) if depths.size else 0.0

    @cached_property
    def at_chance(self) -> bool:
        """Whether the scores are not clearly above chance, and are clearly below any working model's."""
        _, depths = self._by_row["query"]
        if len(depths) < _FEWEST_IDENTITIES or self._experiment.has_predictions:
            return False
        if self._finds_first_matches:
            return False
        error = float(depths.std(ddof=1) / np.sqrt(len(depths)))
        return self.depth > 0.5 - max(0.05, 3 * error) and self.depth - 2 * error > _BETWEEN

    @property
    def _finds_first_matches(self) -> bool:
        """Most matches may be hopeless, such as views in the other direction, while the best one is found."""
        ranking = self._ranking
        expected = float((ranking.matches / np.maximum(ranking.length, 1)).sum())
        found = float(first_match_within(ranking, 1).sum())
        return found > max(3 * expected + 6 * np.sqrt(expected), 0.2 * np.count_nonzero(ranking.matches))

    @cached_property
    def structureless(self) -> bool:
        """No query has closer neighbours than it would among noise, so no row order could help."""
        if not self._experiment.has_features:
            return False
        queries, gallery = (
            unit_sample(self._experiment.query, 256),
            unit_sample(self._experiment.gallery, 8192),
        )
        if min(len(queries), len(gallery)) < 2 or self._health.collapsed:
            return True
        # Shuffling each dimension on its own keeps its distribution and destroys every cluster.
        noise = np.random.default_rng(0).permuted(gallery, axis=0)
        noise /= np.maximum(np.linalg.norm(noise, axis=1, keepdims=True), 1e-12)
        nearest = -2 if self._experiment.one_set else -1
        gain = np.sort(queries @ gallery.T)[:, nearest] - (queries @ noise.T).max(axis=1)
        return bool(gain.mean() < 3 * gain.std() / np.sqrt(len(gain)))

    @cached_property
    def lost_run(self) -> LostRun | None:
        if self._task.follows_a_route:
            # A whole sequence at chance is common: at night, or driven the other way.
            return None
        runs = [found for name in SIDES if (found := self._worst_run(name))]
        return (
            min(runs, key=lambda found: (found[1].failing_group is not None, found[0]))[1] if runs else None
        )

    def _worst_run(self, name: SideName) -> tuple[float, LostRun] | None:
        rows, depths = self._by_row[name]
        # The run with the largest sum of depth beyond a level that lies between good and chance.
        sums = np.concatenate([[0], np.cumsum(depths - _BETWEEN)])
        last = int((sums - np.minimum.accumulate(sums)).argmax())
        first = int(sums[: last + 1].argmin())
        inside, outside = depths[first:last], np.delete(depths, slice(first, last))
        if min(len(inside), len(outside)) < _SHORTEST_RUN or inside.mean() < _LOST or outside.mean() > _GOOD:
            return None
        start, end = int(rows[first]), int(rows[last - 1]) + 1
        depth, rows_of = self._by_match
        identity = self._experiment.codes("id").query[rows_of["query"]]
        within = (rows_of[name] >= start) & (rows_of[name] < end)
        _, by_identity = _means(depth[within], identity[within])
        _, elsewhere = _means(depth[~within], identity[~within])
        # Hard identities are common; a run of them, each as bad as chance, is not.
        error = max(elsewhere.std(), 0.05) * np.sqrt(1 / len(by_identity) + 1 / len(elsewhere))
        # In shuffled lists, a few hard rows are neighbours now and then.
        error = max(error, outside.std() / np.sqrt(len(inside)))
        surprise = (by_identity.mean() - elsewhere.mean()) / error
        if len(by_identity) < _FEWEST_IDENTITIES // 2 or surprise < _SURPRISING:
            return None
        # Both sides are often sorted by id, so both show the run. On the faulty side, images with one id are
        # also unlike each other.
        coherence = self.coherence(name, slice(start, end))
        return 0.75 if coherence is None else coherence, LostRun(
            name, start, end, self._failing_group(within)
        )

    def _failing_group(self, in_run: Bools) -> str | None:
        """As in "camera 9", if nearly all of the run's matches involve it and it fails as a whole."""
        depth, rows_of = self._by_match
        for column in sorted(self._experiment.query.table.keys() - {"id", "image", "time"}):
            codes, failing, involved = self._experiment.codes(column), set(), np.zeros_like(in_run)
            for name in SIDES:
                own = getattr(codes, name)
                groups, depths = _means(depth, own[rows_of[name]] + 1)
                is_large = np.bincount(own + 1)[groups] >= _SHORTEST_RUN
                lost = groups[is_large & (groups > 0) & (depths > _NEARLY_ALL * depth[in_run].mean())] - 1
                involved |= np.isin(own[rows_of[name]], lost)
                failing |= set(lost.tolist())
            if involved[in_run].mean() > _NEARLY_ALL:
                return f"{column} {listing(codes.names[code] for code in sorted(failing))}"
        return None

    def coherence(self, name: SideName, rows: slice = slice(None)) -> float | None:
        """How often a row is more like another of its id and side than like a random row. None if unknown."""
        side, ids = self._experiment.side(name), getattr(self._experiment.codes("id"), name)
        order = np.arange(len(side))[rows][np.argsort(ids[rows], kind="stable")]
        pairs = np.flatnonzero(ids[order[1:]] == ids[order[:-1]])
        if side.features is None or len(pairs) < _FEWEST_IDENTITIES:
            return None
        random = np.random.default_rng(0)
        pairs = random.choice(pairs, 1024)
        own, partner, other = (
            side.unit_rows(each)
            for each in (order[pairs], order[pairs + 1], random.integers(len(side), size=1024))
        )
        return float(np.mean(np.vecdot(own, partner) >= np.vecdot(own, other)))

    @property
    def is_explained(self) -> bool:
        """Low scores have a known cause, which a check of its own reports."""
        is_dead = self._health.is_broken or (self.at_chance and self._health.is_narrow)
        return bool(is_dead or self.renumbered_per_process or self.renumbered_per_side)

    @property
    def _may_be_renumbered(self) -> bool:
        """Broken scores say nothing about the ids."""
        return not (self._task.follows_a_route or self._health.is_broken)

    @cached_property
    def renumbered_per_process(self) -> Processes | None:
        if not self._may_be_renumbered or self._experiment.has_predictions or self.depth < _MANY_STRANGERS:
            return None
        return numbered_per_process(self._experiment, Alignment(self._experiment, self._truth))

    @cached_property
    def renumbered_per_side(self) -> bool:
        """Each side's ids count up from one start and group its own rows well, yet the sides disagree."""
        ids = self._experiment.codes("id")
        numbered = (
            self._may_be_renumbered and (ids.both >= 0).all() and all(name.isdecimal() for name in ids.names)
        )
        if not numbered or not (self.at_chance or (self.lost_run and not self.lost_run.failing_group)):
            return False
        query, gallery = (
            sorted(int(ids.names[code]) for code in np.unique(codes)) for codes in (ids.query, ids.gallery)
        )
        counting = all(each == list(range(gallery[0], gallery[0] + len(each))) for each in (query, gallery))
        return (
            counting
            and not self.renumbered_per_process
            and len(query) != len(gallery)
            and all((self.coherence(name) or 0) > _COHERENT for name in SIDES)
        )


def _means(values: Floats, groups: Ints) -> tuple[Ints, Floats]:
    sizes = np.bincount(groups)
    held = np.flatnonzero(sizes)
    return held, np.bincount(groups, values)[held] / sizes[held]
