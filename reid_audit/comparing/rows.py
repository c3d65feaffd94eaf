"""Two runs row by row: whether they have the same images and labels, and what differs."""

from collections.abc import Mapping

import numpy as np

from reid_audit.comparing.comparison import Field, MovedQuery, RowDifferences
from reid_audit.comparing.feature_changes import feature_change
from reid_audit.comparing.label_changes import label_changes
from reid_audit.comparing.pairing import Pairing, pair_rows
from reid_audit.evidence.supply import Evidence
from reid_audit.model.experiment import SIDES
from reid_audit.support.arrays import Bools, Ints
from reid_audit.support.wording import count, listing

_NOUNS = {"query": "query", "gallery": "gallery image"}
# The first run and the later one, by name.
Runs = Mapping[str, Evidence]


def compare_rows(runs: Runs, rules: list[Field], with_moves: bool) -> tuple[list[Field], RowDifferences]:
    """The fields "split" and "labels", and the differences. `rules` compares the runs' protocols."""
    first, later = runs.values()
    pairing = pair_rows(first, later)
    features, similarity = feature_change({name: run.experiment for name, run in runs.items()}, pairing)
    labels = _labels(runs, pairing, {each.name for each in rules if each.status == "different"})
    in_step = pairing.complete and labels.status == "same"
    split, order = _split(runs, pairing, features), _order(pairing)
    is_paired_by_features = pairing.by == "position" and features.status == "same"
    if not in_step and pairing.by != "name" and not is_paired_by_features:
        if first.split == later.split:
            detail = "they have one structure, but were renumbered and reordered; file names would pair them"
            split, labels = Field("split", "same"), Field("labels", "unknown", detail, decides=False)
        # On another split, rows with the same labels and other features may well be other images.
        if not labels.decides or (split.status == "different" and features.status != "same"):
            features, order = (
                Field(name, "unknown", "the rows cannot be paired") for name in ("features", "order")
            )
            similarity = None
    # On another split every query moves, which says nothing.
    can_move = with_moves and labels.decides and split.status != "different"
    moved = _moved(first, later, pairing.rows["query"]) if can_move else None
    aspects = [features, order, labels, _protocol(rules)]
    differences = RowDifferences(aspects, pairing.by, moved, pairing.rows["query"].shape[1], similarity)
    # Labels cannot be compared where the images differ, and that is said once.
    return [split] if split.status == "different" else [split, labels], differences


def _split(runs: Runs, pairing: Pairing, features: Field) -> Field:
    first, later = runs.values()
    if not pairing.complete:
        parts = [
            f"only {title} has {listing(alone)}"
            for at, title in enumerate(runs)
            if (alone := [count(each[at], _NOUNS[name]) for name, each in pairing.alone.items() if each[at]])
        ]
        titles = [run.benchmark.title if run.benchmark else "no known benchmark" for run in (first, later)]
        parts += ["{} against {}".format(*titles)] if titles[0] != titles[1] else []
        return Field("split", "different", "; ".join(parts))
    official = first.benchmark is not None and first.benchmark.id is not None
    if pairing.other_names and not official and features.status != "same":
        return Field("split", "unknown", "the labels fit, but the runs have no file name in common")
    return Field("split", "same")


def _labels(runs: Runs, pairing: Pairing, other_rules: set[str]) -> Field:
    """What counts is which rows match, and which matches are scored. Numbering and spelling do not."""
    if other_rules & {"radius", "tolerance"}:
        return Field("labels", "unknown", "the runs draw their matches at different distances")
    first, later = runs.values()
    changed = np.zeros(len(first.experiment.query), bool)
    masks = [[run.truth.matching for run in (first, later)]]
    if not other_rules - {"metric", "post-processed"}:
        masks.append([run.truth.counted(run.protocol) for run in (first, later)])
    for own, theirs in masks:
        keys = np.setxor1d(_pair_keys(first, pairing, 0, own), _pair_keys(later, pairing, 1, theirs), True)
        changed[pairing.rows["query"][0, keys >> 32]] = True
    if not changed.any():
        return Field("labels", "same")
    rows = first.experiment.query.file_rows(np.flatnonzero(changed))
    detail = (
        f"{count(len(rows), 'query', 'have')} other matches (rows {listing(rows, 4)} of {next(iter(runs))})"
    )
    changes = label_changes({name: run.experiment for name, run in runs.items()}, pairing)
    return Field("labels", "different", ". ".join([detail, *changes]))


def _pair_keys(run: Evidence, pairing: Pairing, at: int, chosen: Bools) -> Ints:
    """The chosen query-gallery pairs, numbered by their places in the pairing."""
    places = []
    for (name, side), rows in zip(run.experiment.sides(), run.truth.pairs, strict=True):
        place = np.full(len(side), -1)
        place[pairing.rows[name][at]] = np.arange(pairing.rows[name].shape[1])
        places.append(place[rows[chosen]])
    query, gallery = places
    keys: Ints = (query << 32 | gallery)[(query >= 0) & (gallery >= 0)]
    return keys


def _order(pairing: Pairing) -> Field:
    reordered = [name for name in SIDES if (np.diff(pairing.rows[name][1]) < 0).any()]
    if not reordered:
        return Field("order", "same")
    return Field(
        "order", "different", f"the {listing(reordered)} rows are in another order, which changes no figure"
    )


def _protocol(rules: list[Field]) -> Field:
    names = [each.name for each in rules if each.status == "different"]
    return Field("protocol", "different", f"in {listing(names)}") if names else Field("protocol", "same")


def _moved(first: Evidence, later: Evidence, rows: Ints) -> list[MovedQuery]:
    one, other = (
        run.audited.per_query(first.task.lead_metric)[own]
        for run, own in zip((first, later), rows, strict=True)
    )
    moves = np.abs(other - one)
    moved = np.argsort(-moves, kind="stable")[: np.count_nonzero(moves > 1e-9)]
    columns = (
        first.experiment.query.file_rows(rows[0, moved]),
        later.experiment.query.file_rows(rows[1, moved]),
        first.experiment.query.column("image")[rows[0, moved]],
        one[moved],
        other[moved],
    )
    return [
        MovedQuery((own, theirs), image or None, before, after)
        for own, theirs, image, before, after in zip(*(each.tolist() for each in columns), strict=True)
    ]
