"""Images that appear more than once.

Sampler padding, the surplus rows that repeat the first ones, is an error and is dropped. So is a query that
finds its own image in the gallery, unless the camera rule ignores that image anyway. Two rows are one image
when they have the same path, bytes or feature row, or when a matrix gives them its very best score and scores
them alike against the rest. Other copies are a warning, or a note on an official split. Near copies, within
4 bits of pHash and confirmed on pixels, may be video frames, so they touch only the strict figure. Identities
whose gallery images average above 0.9 in cosine similarity are a note.

Remedy: cut gathered features to the length of the data set, and keep each image once.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from reid_audit.plugin import (
    BLANK,
    Change,
    Copies,
    Declaration,
    Excuse,
    Experiment,
    Finding,
    Images,
    Ints,
    Limits,
    Padding,
    Protocol,
    Repair,
    SideName,
    Stage,
    StrictRule,
    Task,
    Truth,
    check,
    connect,
    count,
    distinct_in_group,
    error,
    listing,
    note,
    passed,
    warning,
)

# No two frames of Market-1501 correlate this well, and nearly every resized copy does.
SURELY_A_COPY = 0.998


@check("duplicates", Stage.PADDING)
def sampler_padding(paddings: Mapping[SideName, Padding]) -> Iterator[Finding]:
    for name, padding in paddings.items():
        changes = [Change(name, row, "dropped", "sampler padding") for row in padding.rows.tolist()]
        yield error(
            f"The {name} rows are padded with {count(padding.rows.size, 'surplus row')} repeating the "
            f"first ones{', labels and all' if padding.labelled else ''}, "
            "as a distributed sampler leaves them. The padding was dropped.",
            "Cut the gathered features and labels to the length of the data set.",
            fix=Repair(
                f"{name} padding kept",
                partial(_unpadded, name, padding),
                changes=changes,
                instead=partial(padding.with_labels, name),
            ),
        ).on(name, padding.rows)


@check("duplicates", Stage.FEATURES)
def own_matches(
    experiment: Experiment, copies: Copies, truth: Truth, protocol: Protocol, declaration: Declaration
) -> Iterator[Finding]:
    # Relating a large place experiment's pairs takes time, and most experiments share no image.
    if not np.isin(copies.codes.query, copies.codes.gallery).any():
        return
    query, gallery = truth.pairs
    counted = truth.counted(replace(protocol, leave_one_out=False))
    own = counted & copies.codes.same(query, gallery)
    repair = copies.repair("queries left to match their own images")
    if experiment.one_set or (own.any() and "leave_one_out" in declaration.settings):
        left_out = "is left out of its list" if protocol.leave_one_out else "stays in its list, as declared"
        yield passed(f"Each query's own image {left_out}.", fix=replace(repair, can_be_left_out=False))
    elif own.any():
        has_others = (counted & ~own).any()
        outcome = (
            "Each query's own image was left out of its list."
            if has_others
            else "There is no other match, so the score says nothing about the model."
        )
        if np.array_equal(copies.codes.query, copies.codes.gallery):
            outcome += " The two sides are equal row for row, so one array may have been saved as both."
        yield error(
            f"{count(len(np.unique(query[own])), 'query', 'find')} the same image in the gallery, "
            f"and no rule ignores it. {outcome}",
            "Take the queries out of the gallery, or give both sides their true cameras. "
            "If you score one set "
            "against itself, pass --leave-one-out.",
            np.unique(query[own]),
            np.unique(gallery[own]),
            fix=repair if has_others else None,
            pairs=[
                (("query", one), ("gallery", other))
                for one, other in zip(query[own], gallery[own], strict=True)
            ],
        )


@check("duplicates")
def same_image_twice(
    experiment: Experiment,
    copies: Copies,
    limits: Limits,
    images_if_any: Images | None,
    truth: Truth,
    protocol: Protocol,
) -> Iterator[Finding]:
    ids, rows = experiment.codes("id").both, np.arange(len(copies.first))
    in_gallery = rows >= copies.queries
    # `labels` reports one image under two ids, and junk is not scored.
    plain = (distinct_in_group(copies.first, ids) <= 1) & np.concatenate(
        [np.full(copies.queries, not experiment.one_set), ~truth.junk]
    )
    _, earliest, group = np.unique(2 * copies.first + in_gallery, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(plain & (earliest[group] != rows))
    if repeats.size:
        pairs = np.column_stack([earliest[group][repeats], repeats])
        message = (
            f"{count(repeats.size, 'row', 'repeat')} an earlier image on the same side, "
            "which then counts twice."
        )
        yield _about_pairs(
            warning(message, "Keep each image once."), experiment, pairs, "repeated gallery images left out"
        )
    # Queries count first, so a query's image has a query's row as its code.
    shared = len(np.unique(copies.codes.gallery[copies.codes.gallery < copies.queries]))
    if shared and not (truth.counted(protocol) & copies.codes.same(*truth.pairs)).any():
        yield passed(
            f"{count(shared, 'query image', 'are')} in the gallery too, and none is scored as its own match."
        )
    if images_if_any is None:
        yield passed("Near copies were not looked for, as there are no images.")
    else:
        yield from _near_copies(copies, images_if_any, limits, truth, protocol)


@check("duplicates", Stage.FEATURES)
def repeated_keys(experiment: Experiment, copies: Copies) -> Iterator[Finding]:
    # Keys whose rows are one image are reported as copies.
    if not experiment.has("key"):
        return
    codes = experiment.codes("key")
    keys = codes.both
    if not experiment.one_set and np.isin(codes.query, codes.gallery).mean() > 0.5:
        # Each side numbers its own images, as Nordland's seasons do.
        keys = np.concatenate(
            [codes.query, np.where(codes.gallery == BLANK, BLANK, codes.gallery + len(codes.names))]
        )
    if (rows := np.flatnonzero((keys != BLANK) & (distinct_in_group(keys + 1, copies.first) > 1))).size:
        name, row = experiment.side_and_row(int(rows[0]))
        example = experiment.side(name).table["key"][row]
        message = (
            f"{count(len(np.unique(keys[rows])), 'key', 'name')} several rows, such as {example}, "
            "so a prediction cannot say which it means."
        )
        yield warning(message, "Give each image one key, and each key one row.", *copies.by_side(rows))


@check("duplicates")
def lookalike_galleries(
    experiment: Experiment, limits: Limits, truth: Truth, task: Task
) -> Iterator[Finding]:
    if not experiment.has_features or task.follows_a_route:
        return
    gallery, ids = experiment.gallery, experiment.codes("id")
    rows = np.flatnonzero(gallery.usable & (ids.gallery != BLANK) & ~truth.junk)
    rows = rows[np.argsort(ids.gallery[rows], kind="stable")]
    groups = [
        each for each in np.split(rows, np.flatnonzero(np.diff(ids.gallery[rows])) + 1) if len(each) > 1
    ]
    inverse = (1 / np.where(gallery.usable, gallery.norms, 1)).astype(gallery.precision)
    alike = []
    for members in groups:
        # The squared length of a sum of unit vectors adds up all their pairwise cosines.
        total, size = inverse[members] @ gallery.pick(members), len(members)
        if (total @ total - size) / (size * (size - 1)) > limits.identity_similarity:
            alike.append(members)
    if alike:
        names = listing(ids.names[ids.gallery[members[0]]] for members in alike)
        yield note(
            f"The gallery images of {len(alike):,} of {count(len(groups), 'identity')} average above "
            f"{limits.identity_similarity:g} in similarity (ids {names}), so one hit brings the rest.",
            "Check that they are not frames of one moment. A model with tight clusters does this too.",
            gallery=np.sort(np.concatenate(alike)),
        )


def _near_copies(
    copies: Copies, images: Images, limits: Limits, truth: Truth, protocol: Protocol
) -> Iterator[Finding]:
    pairs, correlation = images.near_copies(limits.phash_radius)
    scored = np.concatenate([np.ones(copies.queries, bool), ~truth.junk])
    new = (copies.first[pairs[:, 0]] != copies.first[pairs[:, 1]]) & scored[pairs].all(axis=1)
    closest_first = np.flatnonzero(new)[np.argsort(-correlation[new], kind="stable")]
    pairs, correlation = pairs[closest_first], correlation[closest_first]
    if not len(pairs):
        return
    query, gallery = (rows[truth.counted(protocol)] for rows in truth.pairs)
    groups = connect(len(copies.first), pairs)
    as_matches = len(np.unique(query[groups[query] == groups[copies.queries + gallery]]))
    # Across the sides, a copy that the protocol ignores does no harm.
    same_side = (pairs < copies.queries).sum(axis=1) != 1
    is_copy = as_matches or (same_side & (correlation >= SURELY_A_COPY)).any()
    message = f"{count(len(pairs), 'pair')} of images are near copies"
    if as_matches:
        message += f", and {count(as_matches, 'query', 'have')} one as a match."
    else:
        message += "." if is_copy else ", or frames of a still scene."
    finding = (warning if is_copy else note)(
        message,
        "Look at the pairs, and keep one image of each that is a copy.",
        details={"values": [f"correlation {each:.3f}" for each in correlation]},
    )
    yield _about_pairs(finding, truth.experiment, pairs, "near copies left out of the gallery")


def _about_pairs(finding: Finding, experiment: Experiment, pairs: Ints, title: str) -> Finding:
    """The strict figure keeps only the first image of each group."""
    rows = np.arange(len(experiment.query) + len(experiment.gallery))
    later = np.flatnonzero(connect(len(rows), pairs) != rows)
    query, gallery = experiment.by_side(np.unique(pairs))
    dropped = experiment.by_side(later)[1]
    return replace(
        finding,
        query=query,
        gallery=gallery,
        pairs=[
            (experiment.side_and_row(one), experiment.side_and_row(other)) for one, other in pairs.tolist()
        ],
        fix=StrictRule(title, dropped) if dropped.size else None,
        excuse=Excuse.BENCHMARK,
    )


def _unpadded(name: SideName, padding: Padding, experiment: Experiment) -> Experiment:
    kept = np.delete(np.arange(experiment.score_rows(name)), padding.rows)
    return experiment.take(name, kept) if padding.labelled else experiment.take_scores(name, kept)
