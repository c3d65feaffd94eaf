"""Stops the audit with a question where the input can be read in two ways that give different figures."""

import shlex
from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.evidence.camera_like import acts_like_a_camera
from reid_audit.evidence.side_like import value_that_marks_queries
from reid_audit.evidence.supply import Evidence
from reid_audit.formats.tables.columns import COLUMN_PARTS
from reid_audit.metrics.definitions import figures
from reid_audit.model.cells import parse_flag
from reid_audit.model.experiment import Experiment
from reid_audit.pipeline.camera_questions import ask_about_cameras
from reid_audit.pipeline.lifts import ONE_POINT, is_clearly_positive, lift
from reid_audit.reading.vocabulary import meaning_of
from reid_audit.scoring.pooling import as_bits, may_be_packed
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.wording import listing

_ONE_SET = "To score one set against itself, pass --leave-one-out."
_MOST_CLASSES = 3
# In recall, above twice the other figure.
_FAR_BETTER = 0.1
_SAMPLED_QUERIES = 1000


def ask_if_unclear(evidence: Evidence) -> None:
    _ask_about_packed_bits(evidence)
    if (places := evidence.original.places) and not evidence.original.has_predictions:
        if places.is_gallery_first:
            _ask_about_joined_order(evidence)
        if places.lacks_row_zero:
            _ask_about_first_row(evidence, places.source)
    if evidence.task.has_cameras:
        _ask_about_classes(evidence)
    if evidence.original.one_set and not evidence.declaration.stated.get("leave_one_out"):
        _ask_about_sides(evidence)
        if not evidence.protocol.loop_closure:
            _ask_about_side_like_columns(evidence)
    ask_about_cameras(evidence)


def _ask_about_packed_bits(evidence: Evidence) -> None:
    """Bytes may be quantised features, or eight bits each. Only bits score better by Hamming distance."""
    experiment, protocol = evidence.experiment, evidence.protocol
    if "metric" in evidence.declaration.settings or protocol.metric in ("given", "hamming"):
        return
    if not _matches_share_low_bits(evidence):
        return
    by_numbers = evidence.scorer.score(replace(protocol, rerank=False, query_expansion=False))
    by_bits = Scorer(as_bits(experiment)).score(replace(by_numbers.protocol, metric="hamming"))
    if lift(by_bits, by_numbers) > ONE_POINT:
        raise InputError(
            experiment.query.feature_source,
            f"its whole numbers may be packed bits: as bits they give {figures(by_bits.metrics)}, "
            f"and as numbers {figures(by_numbers.metrics)}",
            f"Pass --metric hamming if they are bits, or --metric {protocol.metric} if they are numbers.",
        )


def _matches_share_low_bits(evidence: Evidence) -> bool:
    """The lowest bit of a quantised number is noise. In a packed code, matches tend to agree on it."""
    query, gallery = (side.stored for _, side in evidence.experiment.sides())
    if not (may_be_packed(query) and may_be_packed(gallery)):
        return False
    pairs = evidence.truth.sampled(evidence.truth.matching, 2000)
    query_rows, gallery_rows = (rows[pairs] for rows in evidence.truth.pairs)
    others = np.random.default_rng(0).permutation(gallery_rows)
    of_matches, of_others = (
        np.mean(query[query_rows] % 2 == gallery[rows] % 2) for rows in (gallery_rows, others)
    )
    return bool(of_matches > of_others + 0.01)


def _scored(experiment: Experiment, evidence: Evidence) -> Result:
    return Scorer(evidence.task.units(experiment, evidence.protocol)).score(evidence.protocol)


def _ask_about_joined_order(evidence: Evidence) -> None:
    """Swapping the sides moves a correct figure either way. Only a far better figure shows the order."""
    original, audited = evidence.original, evidence.audited
    query, gallery = original.query, original.gallery
    if any(len(side.stored) != len(side) for side in (query, gallery)):
        return
    is_as_read = evidence.experiment.query.features is query.features
    as_read = audited if is_as_read else _scored(original, evidence)
    needed = 2 * as_read.metric("recall@1") + _FAR_BETTER
    if needed > 1:
        return
    first, rest = np.split(np.concatenate([gallery.stored, query.stored]), [len(query)])
    turned = replace(original, query=replace(query, features=first), gallery=replace(gallery, features=rest))
    if (other := _scored(turned, evidence)).metric("recall@1") > needed:
        raise InputError(
            query.feature_source,
            f"with the database first, as place toolboxes store it, it gives {figures(as_read.metrics)}; "
            f"with the queries first, {figures(other.metrics)}",
            f"If the queries come first, set num-query = {len(query)} under [paths] in reid-audit.toml. "
            "Or save the sides apart, as query_descriptors.npy and database_descriptors.npy.",
        )


def _ask_about_first_row(evidence: Evidence, source: str) -> None:
    """If the lists count from 1, the row before each list is a match, and its last row is none."""
    experiment, truth = evidence.experiment, evidence.truth
    if experiment.query.windows or experiment.gallery.windows or experiment.gallery.kept_rows is not None:
        return
    query, gallery = truth.match_rows
    gained = ~truth.is_match(query, np.maximum(gallery - 1, 0))
    lost = ~truth.is_match(query, np.minimum(gallery + 1, len(experiment.gallery) - 1))
    # One pair of rows for each query, since the cases of one query are not independent.
    asked, one, other = np.intersect1d(query[gained], query[lost], return_indices=True)
    sample = slice(None, None, len(asked) // _SAMPLED_QUERIES + 1)
    before, last = (
        evidence.alignment.similarities(asked[sample], rows[sample])
        for rows in (gallery[gained][one] - 1, gallery[lost][other])
    )
    is_finite = np.isfinite(before) & np.isfinite(last)
    if not is_clearly_positive(before[is_finite] - last[is_finite]):
        return
    shifted = experiment.take_scores("gallery", np.roll(np.arange(len(experiment.gallery)), 1))
    from_one = Scorer(shifted).score(evidence.protocol)
    if lift(from_one, evidence.audited) > 0:
        raise InputError(
            source,
            f"it may count gallery rows from 0, which gives {figures(evidence.audited.metrics)}, or from 1, "
            f"which fits the scores better and gives {figures(from_one.metrics)}",
            "Say which, with --first-row 0 or --first-row 1.",
        )


def _ask_about_sides(evidence: Evidence) -> None:
    experiment, unused = evidence.original, evidence.original.unused
    if unused.unreadable:
        source, remedy = unused.unreadable[0].source, unused.unreadable[0].remedy
        cause = f"{unused.unreadable[0].cause.rstrip('.')}. It may say which images are the queries"
    elif unused.sides:
        source, cause = experiment.source, f"{unused.sides[0]} may mark the queries, but was not understood"
        remedy = "Give the labels a split column, or name yours, as in --column is_query=HEADER."
    elif "split" in experiment.query.table and not experiment.has("split"):
        source, cause = experiment.query.label_source, "its split column is blank"
        remedy = "Mark each row as query or gallery."
    else:
        return
    cause += f". Without it all images are one set, which gives {figures(evidence.audited.metrics)}"
    raise InputError(source, cause, f"{remedy} {_ONE_SET}")


def _ask_about_side_like_columns(evidence: Evidence) -> None:
    experiment, used = evidence.experiment, (*COLUMN_PARTS, *evidence.protocol.columns)
    for name in (each for each in experiment.query.table if each not in used):
        if (value := value_that_marks_queries(experiment.codes(name), experiment.codes("id"))) is None:
            continue
        marked = experiment.codes(name).named(value)[0]
        divided = experiment.take("query", np.flatnonzero(marked)).take("gallery", np.flatnonzero(~marked))
        as_sides = Scorer(replace(divided, one_set=False)).score(evidence.protocol)
        part = {True: "is_query", False: "is_gallery", None: "split"}[parse_flag(value)]
        remedy = f"If it does, pass --column {shlex.quote(f'{part}={name}')}."
        if part == "split" and meaning_of(value).side != "query":
            remedy = "If it does, write query and gallery in a column called split."
        raise InputError(
            experiment.query.label_source,
            f"{value!r} in the column {name!r} may mark the queries. That gives {figures(as_sides.metrics)}; "
            f"all images as one set give {figures(evidence.audited.metrics)}",
            f"{remedy} {_ONE_SET}",
        )


def _ask_about_classes(evidence: Evidence) -> None:
    """A column such as `label` may hold the species, while the individuals are in another."""
    experiment, ids = evidence.experiment, evidence.experiment.codes("id")
    for name in experiment.unused.columns if len(ids.names) <= _MOST_CLASSES else ():
        column = experiment.codes(name)
        divides_the_ids = len(set(zip(column.both, ids.both, strict=True))) == len(column.names)
        is_finer = divides_the_ids and len(column.names) >= 5 * len(ids.names)
        if is_finer and acts_like_a_camera(column, evidence.truth, evidence.audited):
            raise InputError(
                experiment.query.label_source,
                f"the ids {listing(map(repr, ids.names))} may be classes, and the {len(column.names)} values "
                f"of {name!r} the individuals. As they stand, they give {figures(evidence.audited.metrics)}",
                f"If so, pass --column {shlex.quote(f'id={name}')}. Otherwise remove that column.",
            )
