"""Two runs: whether they were measured alike, how they differ, and a paired test."""

from dataclasses import replace

import numpy as np

from reid_audit.comparing.comparison import Diagnosis, Field, MovedQuery, Pair
from reid_audit.comparing.feature_changes import feature_change
from reid_audit.comparing.fields import rule_fields
from reid_audit.comparing.label_changes import label_changes
from reid_audit.comparing.pairing import Pairing, pair_rows
from reid_audit.comparing.runs import Run
from reid_audit.model.experiment import SIDES
from reid_audit.scoring.intervals import paired_test
from reid_audit.support.arrays import Bools, Ints
from reid_audit.support.wording import count, listing

_NOUNS = {"query": "query", "gallery": "gallery image"}


def compare_runs(first: Run, later: Run) -> Pair:
    metric = first.lead_metric
    rules = rule_fields(first.active_rules, later.active_rules)
    pairing = pair_rows(first, later)
    features, similarity = feature_change({run.name: run.experiment for run in (first, later)}, pairing)
    labels = _labels(first, later, pairing, {each.name for each in rules if each.status == "different"})
    in_step = pairing.complete and labels.status == "same"
    split, order = _split(first, later, pairing, features), _order(pairing)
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
    moved = (
        _moved(first, later, pairing.rows["query"])
        if labels.decides and split.status != "different"
        else None
    )
    aspects = [features, order, labels, _protocol(rules)]
    diagnosis = Diagnosis(aspects, pairing.by, moved, pairing.rows["query"].shape[1], similarity)
    delta = later.result.metric(metric) - first.result.metric(metric)
    # Labels cannot be compared where the images differ, and that is said once.
    fields = [split, *([labels] if split.status != "different" else []), *rules]
    pair = Pair(first.name, later.name, metric, fields, delta, diagnosis=diagnosis)
    groups, weights = first.truth.query_groups().codes, first.result.weights
    # A gain from unknown post-processing says nothing about the models, however sure it is.
    if first.protocol.post_processed or later.protocol.post_processed:
        return pair
    if pair.comparable is False or not in_step or len(np.unique(groups[weights > 0])) < 2:
        return pair
    differences = later.result.per_query(metric)[pairing.rows["query"][1]] - first.result.per_query(metric)
    # Sums taken in another order differ in their last bits.
    test = paired_test(differences.round(12), weights, groups)
    return replace(pair, delta=test.delta, interval=test.interval, p=test.p, p_uncorrected=test.p)


def _split(first: Run, later: Run, pairing: Pairing, features: Field) -> Field:
    if not pairing.complete:
        parts = [
            f"only {run.name} has {listing(alone)}"
            for at, run in enumerate((first, later))
            if (alone := [count(each[at], _NOUNS[name]) for name, each in pairing.alone.items() if each[at]])
        ]
        titles = [run.benchmark.title if run.benchmark else "no known benchmark" for run in (first, later)]
        parts += ["{} against {}".format(*titles)] if titles[0] != titles[1] else []
        return Field("split", "different", "; ".join(parts))
    one, other = (run.benchmark.official if run.benchmark else None for run in (first, later))
    if one and other and one.shown_by and other.shown_by and one != other:
        return Field("split", "different", f"their paths show {one.full_title} and {other.full_title}")
    official = first.benchmark is not None and first.benchmark.id is not None
    if pairing.other_names and not official and features.status != "same":
        return Field("split", "unknown", "the labels fit, but the runs have no file name in common")
    return Field("split", "same")


def _labels(first: Run, later: Run, pairing: Pairing, other_rules: set[str]) -> Field:
    """What counts is which rows match, and which matches are scored. Numbering and spelling do not."""
    if other_rules & {"radius", "tolerance"}:
        return Field("labels", "unknown", "the runs draw their matches at different distances")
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
    detail = f"{count(len(rows), 'query', 'have')} other matches (rows {listing(rows, 4)} of {first.name})"
    changes = label_changes({run.name: run.experiment for run in (first, later)}, pairing)
    return Field("labels", "different", ". ".join([detail, *changes]))


def _pair_keys(run: Run, pairing: Pairing, at: int, chosen: Bools) -> Ints:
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


def _moved(first: Run, later: Run, rows: Ints) -> list[MovedQuery]:
    one, other = (
        run.result.per_query(first.lead_metric)[own] for run, own in zip((first, later), rows, strict=True)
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
