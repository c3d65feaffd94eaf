"""Stops the audit with a question where the input can be read in two ways that give different figures."""

import shlex
from dataclasses import replace
from itertools import chain

import numpy as np

from reid_audit.errors import InputError
from reid_audit.evidence.camera_like import acts_like_a_camera
from reid_audit.evidence.groupings import column_groupings, path_groupings
from reid_audit.evidence.side_like import value_that_marks_queries
from reid_audit.evidence.supply import Evidence
from reid_audit.formats.tables.columns import COLUMN_PARTS
from reid_audit.metrics.definitions import figures, headline_names
from reid_audit.model.cells import parse_flag
from reid_audit.model.experiment import SIDES, Experiment, SideName
from reid_audit.model.labels import BLANK
from reid_audit.reading.vocabulary import meaning_of
from reid_audit.scoring.pooling import as_bits, may_be_packed
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Floats
from reid_audit.support.wording import listing

# Two readings differ when a headline figure does by more than this.
_ONE_POINT = 0.01
_NO_CAMERA_RULE = "To score without a camera rule, pass --camera-rule off."
_ONE_SET = "To score one set against itself, pass --leave-one-out."
_MOST_CLASSES = 3
# In recall, above twice the other figure.
_FAR_BETTER = 0.1
# In standard errors.
_CLEARLY = 3
_SAMPLED_QUERIES = 1000
_SAMPLED_IDENTITIES, _SAMPLED_IMAGES = 500, 100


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
    if lacks_camera_rule(evidence):
        _ask_about_camera_like_columns(evidence, "there are no cameras")
        _ask_about_missing_cameras(evidence)
    elif _has_placeholder_cameras(evidence):
        _ask_about_camera_like_columns(evidence, "the camera column holds only placeholders")
        _ask_about_lone_camera(evidence)
    if evidence.task.has_cameras and evidence.protocol.camera_rule != "off":
        _ask_about_blank_cameras(evidence)
        _ask_about_camera_spellings(evidence)


def lacks_camera_rule(evidence: Evidence) -> bool:
    """Whether the camera rule is off only because there are no cameras to tell apart."""
    is_wanted = evidence.task.has_cameras and evidence.declaration.protocol.camera_rule != "off"
    return is_wanted and evidence.protocol.camera_rule == "off"


def _ask_about_packed_bits(evidence: Evidence) -> None:
    """Bytes may be quantised features, or eight bits each. Only bits score better by Hamming distance."""
    experiment, protocol = evidence.experiment, evidence.protocol
    if "metric" in evidence.declaration.settings or protocol.metric in ("given", "hamming"):
        return
    if not _matches_share_low_bits(evidence):
        return
    by_numbers = evidence.scorer.score(replace(protocol, rerank=False, query_expansion=False))
    by_bits = Scorer(as_bits(experiment)).score(replace(by_numbers.protocol, metric="hamming"))
    if _lift(by_bits, by_numbers) > _ONE_POINT:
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
    query, gallery = (rows[truth.matching] for rows in truth.pairs)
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
    if not _is_clearly_positive(before[is_finite] - last[is_finite]):
        return
    shifted = experiment.take_scores("gallery", np.roll(np.arange(len(experiment.gallery)), 1))
    from_one = Scorer(shifted).score(evidence.protocol)
    if _lift(from_one, evidence.audited) > 0:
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


def _has_placeholder_cameras(evidence: Evidence) -> bool:
    """One camera for a whole side, or one for each image, as people fill in to make a toolbox run."""
    if evidence.benchmark is not None or not evidence.task.has_cameras:
        return False
    cameras = evidence.experiment.codes("camera")
    is_filled_in = any(len(np.unique(side)) in (1, len(side)) for side in (cameras.query, cameras.gallery))
    is_idle = not (evidence.truth.matching & evidence.truth.same("camera")).any()
    return evidence.protocol.camera_rule == "same-id" and is_filled_in and is_idle


def _ask_about_camera_like_columns(evidence: Evidence, lack: str) -> None:
    truth, audited = evidence.truth, evidence.audited
    for grouping in chain(column_groupings(truth, audited), path_groupings(truth, audited)):
        # A video is no camera. The `shortcut` check reports it.
        if grouping.names_recordings or not grouping.acts_like_a_camera or grouping.divides_identities:
            continue
        name, ruled = grouping.name, grouping.without_shared_matches(evidence.what_if)
        if _lift(audited, ruled) > _ONE_POINT:
            cause = (
                f"{lack}, but the {grouping.kind} {name!r} (as in {grouping.cells[0][:40]!r}) "
                f"acts like one. Ignoring the matches that share it gives {figures(ruled.metrics)}; keeping "
                f"them gives {figures(audited.metrics)}"
            )
            remedy = f"If it is the camera, pass --column {shlex.quote(f'camera={name}')}."
            if grouping.kind == "folder level":
                remedy += f" If it is the identity, pass --column id={name}."
            raise InputError(evidence.experiment.query.label_source, cause, f"{remedy} {_NO_CAMERA_RULE}")


def _ask_about_lone_camera(evidence: Evidence) -> None:
    """One side has a single camera, which the other lacks. That is either true, or filled in.

    If it is true, its images resemble their matches only as much as images from two cameras do.
    """
    experiment, cameras = evidence.experiment, evidence.experiment.codes("camera")
    lone, other = SIDES if len(np.unique(cameras.query)) == 1 else SIDES[::-1]
    if not experiment.has_features or len(np.unique(getattr(cameras, lone))) > 1:
        return
    same, across, with_lone = _similarities_by_camera(experiment, lone, other)
    is_mixed = _is_clearly_positive(same - across) and _is_clearly_positive(with_lone - across)
    # Images from all n cameras lie about 1/n of the way from `across` to `same`. Half of that is enough.
    least_share = 0.5 / len(np.unique(getattr(cameras, other)))
    if is_mixed and (with_lone - across).sum() > least_share * (same - across).sum():
        raise InputError(
            experiment.side(lone).label_source,
            f"every {lone} image has the camera {experiment.side(lone).column('camera')[0]!r}, which no "
            f"{other} image has, yet the features suggest that they share cameras. No match is ignored, "
            f"which gives {figures(evidence.audited.metrics)}",
            f"Give each {lone} image its own camera. If the sides share no camera, pass --camera-rule off.",
        )


def _similarities_by_camera(experiment: Experiment, lone: SideName, other: SideName) -> Floats:
    """Three means for each identity: within one of `other`'s cameras, across two, and between the sides."""
    ids, cameras, means = experiment.codes("id"), getattr(experiment.codes("camera"), other), []
    for who in np.intersect1d(ids.query, ids.gallery[ids.gallery != BLANK])[:_SAMPLED_IDENTITIES]:
        own, rows = (np.flatnonzero(getattr(ids, name) == who)[:_SAMPLED_IMAGES] for name in (lone, other))
        unit = experiment.side(other).unit_rows(rows)
        one, two = np.triu_indices(len(rows), 1)
        within, is_same = (unit @ unit.T)[one, two], cameras[rows[one]] == cameras[rows[two]]
        if is_same.any() and not is_same.all():
            between = experiment.side(lone).unit_rows(own) @ unit.T
            means.append((within[is_same].mean(), within[~is_same].mean(), between.mean()))
    return np.reshape(means, (-1, 3)).T


def _is_clearly_positive(values: Floats) -> bool:
    return bool(values.sum() > _CLEARLY * np.linalg.norm(values))


def _ask_about_blank_cameras(evidence: Evidence) -> None:
    """Some images may truly have no camera. Cells that were lost lie mostly on one side, or are most."""
    truth, cameras = evidence.truth, evidence.experiment.codes("camera")
    if BLANK not in cameras.both:
        return
    query, gallery = (rows[truth.matching] for rows in truth.pairs)
    blanks = cameras.query[query] == BLANK, cameras.gallery[gallery] == BLANK
    share, (fewer, more) = np.logical_or(*blanks).mean(), sorted(map(np.mean, blanks))
    if share < 0.9 and more <= 3 * fewer:
        return
    # The rule's effect on the other matches shows how much is at stake.
    lift = _lift(evidence.what_if.result(camera_rule="off"), evidence.audited)
    if share > 0.5 or lift * share / (1 - share) > _ONE_POINT:
        side = evidence.experiment.side("query" if blanks[0].mean() == more else "gallery")
        raise InputError(
            side.label_source,
            f"{share:.0%} of the matches have a blank camera, so the camera rule cannot be applied to them. "
            f"Counting them all gives {figures(evidence.audited.metrics)}",
            f"Fill the cameras in; an image from no known camera can have one of its own. {_NO_CAMERA_RULE}",
        )


def _ask_about_camera_spellings(evidence: Evidence) -> None:
    """Numbers on one side and names on the other never meet, so the camera rule would ignore nothing."""
    cameras = evidence.experiment.codes("camera")
    query, gallery = (
        [cameras.names[code] for code in np.unique(codes[codes != BLANK])]
        for codes in (cameras.query, cameras.gallery)
    )
    kinds = [{name.isdecimal() for name in names} for names in (query, gallery)]
    if min(len(query), len(gallery)) > 1 and kinds[0].isdisjoint(kinds[1]):
        raise InputError(
            evidence.experiment.query.label_source,
            f"its cameras are {listing(map(repr, query))}, but the gallery's are "
            f"{listing(map(repr, gallery))}. So no match is ignored, which gives "
            f"{figures(evidence.audited.metrics)}",
            "Name the cameras alike on both sides. If the sides share no camera, pass --camera-rule off.",
        )


def _ask_about_missing_cameras(evidence: Evidence) -> None:
    experiment, benchmark = evidence.experiment, evidence.benchmark
    unused, source = experiment.unused, experiment.query.label_source
    remedy = "Add the cameras, or name their column with --column camera=HEADER."
    if unused.columns:
        remedy += f" The unused columns are {listing(unused.columns, 8)}."
    if unused.unreadable:
        problem = unused.unreadable[0]
        source, remedy = problem.source, problem.remedy
        cause = f"{problem.cause.rstrip('.')}. It may hold the cameras, and no other file does"
    elif unused.cameras:
        cause = f"there are no cameras, and those in {unused.cameras[0]} could not be matched to the rows"
        remedy = "Give one per image, in the files that query-cameras and gallery-cameras under [paths] name."
    elif benchmark is not None and (benchmark.id or benchmark.by == "hash"):
        lack = "every image has the same camera" if experiment.has("camera") else "there are no cameras"
        cause = f"these are the ids of {benchmark.official.title}, whose protocol needs cameras, but {lack}"
    elif not experiment.has("camera") and any("camera" in experiment.side(name).table for name in SIDES):
        cause = "its camera column is blank"
    elif not experiment.has("camera") and "camera_rule" in evidence.declaration.settings:
        cause = "a camera rule is declared, but there are no cameras"
    else:
        return
    cause += f". With no camera rule the figures are {figures(evidence.audited.metrics)}"
    raise InputError(source, cause, f"{remedy} {_NO_CAMERA_RULE}")


def _lift(result: Result, other: Result) -> float:
    """The largest lead of `result` over `other` in a headline figure."""
    return max(result.metric(name) - other.metric(name) for name in headline_names(result.metrics))
