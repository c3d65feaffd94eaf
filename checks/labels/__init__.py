"""Ids and cameras that are wrong.

Labels may be renumbered, so long as one numbering serves both sides. Where they group the images otherwise
than benchmark-style file names do, as when each side or shard is renumbered on its own or camera 10 is read
as 1, the names win. So do a recognised benchmark's own cameras.
One image under two ids is an error. One camera spelled two ways is merged, with a warning. Cameras that count
from 0 on one side and from 1 on the other are a warning. A camera, sequence or outfit written as `n/a`, `nan`
or `None` is blank; an id is not.

Remedy: read ids and cameras from the file names, or number them once for queries and gallery together.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from reid_audit.plugin import (
    BLANK,
    Alignment,
    Chance,
    Change,
    Codes,
    Copies,
    Excuse,
    Experiment,
    Finding,
    ForeignCameras,
    Images,
    Repair,
    SideName,
    Stage,
    Texts,
    check,
    count,
    differ,
    error,
    listing,
    means_no_value,
    passed,
    warning,
)

from .names import contradictions, likely_cause

NUMBER_ONCE = "Read the labels from the file names, or number them once for queries and gallery together."
_CAMERA = re.compile(r"(?i)(?:c|cam|camera)?[-_ ]?0*(\d+)")
# Columns in which two rows that both say "n/a" would pass for having one value.
GROUPING_COLUMNS = ("camera", "sequence", "clothes")
# With fewer cameras, or fewer images for each, a side may lack its last camera by chance.
FEWEST_CAMERAS, FEWEST_IMAGES_EACH = 3, 6


@check("labels", Stage.PADDING)
def words_for_no_value(experiment: Experiment) -> Iterator[Finding]:
    words = {
        cell
        for (_, side), column in product(experiment.sides(), GROUPING_COLUMNS)
        if column in side.table
        for cell in set(side.table[column].tolist())
        if means_no_value(cell)
    }
    if words:
        repair = Repair("words for no value left as labels", partial(_blanked, words), can_be_left_out=False)
        yield passed(
            f"Cells that say {listing(sorted(words), joined_by='or')} were read as blank.", fix=repair
        )


@check("labels", Stage.LABELS, only="identities")
def against_the_names(experiment: Experiment, alignment: Alignment) -> Iterator[Finding]:
    query, gallery = experiment.query.named, experiment.gallery.named
    if query is None or gallery is None:
        yield passed("The file names hold no labels to compare with.")
        return
    wrong, causes = {}, []
    for column in ("id", "camera"):
        # A column that came from the names cannot contradict them.
        if any(
            side.table[column] is not side.named.columns[column]
            for _, side in experiment.sides()
            if side.named
        ):
            named = Codes.of(query.columns[column], gallery.columns[column])
            if (differing := contradictions(experiment, column, named, query.camera_is_per_identity)).any():
                wrong[column] = differing
                causes.append(likely_cause(column, experiment.codes(column), named))
    if not wrong:
        yield passed(f"Ids and cameras agree with the {query.grammar} file names.")
        return
    at = np.flatnonzero(np.any(list(wrong.values()), axis=0))
    rows = experiment.by_side(at)
    message = f"The labels contradict the file names in {count(at.size, 'row')}: {listing(causes)}."
    relabelled = _from_names(list(wrong), experiment)
    if alignment.standing.rescues(alignment.of(relabelled).standing, share=0.5):
        remedy = "List the file names in the order of the features."
        yield error(
            f"{message} The features follow the labels, so the names are out of step and were not used.",
            remedy,
            *rows,
        )
    else:
        repair = Repair(
            "labels left contradicting the names",
            partial(_from_names, list(wrong)),
            changes=_changes(experiment, relabelled),
        )
        yield error(f"{message} They were read again from the names.", NUMBER_ONCE, *rows, fix=repair)


@check("labels", Stage.LABELS, only="identities")
def spellings(experiment: Experiment) -> Iterator[Finding]:
    for column, key in (("camera", _camera_key), ("id", str.casefold)):
        codes, spelled = experiment.codes(column), dict[str, list[str]]()
        for name in codes.names:
            spelled.setdefault(key(name), []).append(name)
        if not (groups := [names for names in spelled.values() if len(names) > 1]):
            continue
        merged = {name: names[0] for names in groups for name in names[1:]}
        involved = np.array([name in merged for name in codes.names] + [False])
        rows = np.flatnonzero(involved[codes.query]), np.flatnonzero(involved[codes.gallery])
        examples = listing((" = ".join(map(repr, names)) for names in groups), 3)
        if column == "id":
            yield warning(
                f"Some ids differ only in letter case ({examples}), and were kept apart.",
                "Spell each id one way.",
                *rows,
            )
        else:
            repair = Repair(
                "camera spellings kept apart",
                partial(_respelled, merged),
                changes=_changes(experiment, _respelled(merged, experiment)),
            )
            yield warning(
                f"{count(len(groups), 'camera', 'are')} spelled in more than one way ({examples}). "
                "The spellings were merged.",
                "Spell each camera one way.",
                *rows,
                fix=repair,
            )


@check("labels", Stage.LABELS, only="identities")
def against_the_benchmark(
    experiment: Experiment, foreign_cameras: ForeignCameras | None
) -> Iterator[Finding]:
    if (found := foreign_cameras) is None:
        return
    message = f"The ids are those of {found.official.title}, but the cameras are not: {found.cause}."
    if found.corrected is None:
        yield error(f"{message} Without file names this cannot be repaired.", NUMBER_ONCE)
        return
    relabel = partial(_with_cameras, experiment, found.corrected)
    changes = _changes(experiment, relabel(experiment))
    query, gallery = (
        np.flatnonzero(differ(side.column("camera"), found.corrected[name]))
        for name, side in experiment.sides()
    )
    yield error(
        f"{message} The benchmark's own were restored.",
        NUMBER_ONCE,
        query,
        gallery,
        fix=Repair("cameras left as they were numbered", relabel, changes=changes),
    )


@check("labels", Stage.FEATURES, only="identities")
def one_image_under_two_ids(
    experiment: Experiment, copies: Copies, images_if_any: Images | None
) -> Iterator[Finding]:
    ids = experiment.codes("id")
    rows = np.flatnonzero(copies.under_two_ids)
    if not rows.size:
        return
    query, gallery = copies.by_side(rows)
    across = (
        np.isin(copies.codes.query[query], copies.codes.gallery[gallery]).any()
        and experiment.same_image is None
    )
    example = np.unique(ids.both[copies.first == copies.first[rows[0]]])
    # Equal files are the data set's fault; equal features alone may be the run's.
    in_the_files = images_if_any is not None and (
        images_if_any.both.readable[rows].all()
        and np.array_equal(images_if_any.both.digest[rows], images_if_any.both.digest[copies.first[rows]])
    )
    outcome = " Where one is a query, its copy was left out of its list." if across else ""
    yield error(
        f"{count(len(np.unique(copies.first[rows])), 'image', 'appear')} under two ids (such as "
        f"{listing(ids.names[code] for code in example if code != BLANK)}). "
        f"Nothing shows which is right.{outcome}",
        "Give each image one id.",
        query,
        gallery,
        fix=copies.repair("a query's copy under another id counted as a miss") if across else None,
        pairs=[
            (experiment.side_and_row(copies.first[row]), experiment.side_and_row(row))
            for row in rows.tolist()
            if copies.first[row] != row
        ],
        excuse=Excuse.BENCHMARK if in_the_files else None,
    )


@check("labels", only="identities")
def cameras_counted_two_ways(experiment: Experiment) -> Iterator[Finding]:
    cameras = experiment.codes("camera")
    size = len(cameras.names) - 1
    if size < FEWEST_CAMERAS or cameras.names != [str(number) for number in range(size + 1)]:
        return
    if experiment.query.named or min(len(cameras.query), len(cameras.gallery)) < FEWEST_IMAGES_EACH * size:
        return
    query, gallery = np.unique(cameras.query), np.unique(cameras.gallery)
    if (
        len(query) == len(gallery) == size
        and (np.abs(query - gallery) == 1).all()
        and min(query[0], gallery[0]) == 0
    ):
        yield warning(
            f"The query cameras run from {query[0]} to {query[-1]} and the gallery's from {gallery[0]} to "
            f"{gallery[-1]}. If they are the same cameras, the camera rule ignores the wrong images.",
            NUMBER_ONCE,
        )


@check("labels", only="identities")
def renumbered_without_names(chance: Chance) -> Iterator[Finding]:
    if chance.renumbered_per_side:
        yield error(
            "The ids seem renumbered for each side on its own: each side's ids count up without a gap and "
            "group its own images well, but across the sides their matches rank at chance. "
            "Without file names this cannot be repaired.",
            NUMBER_ONCE,
        )


def _blanked(words: set[str], experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        table = dict(side.table)
        for column in table.keys() & GROUPING_COLUMNS:
            blank = np.array([cell in words for cell in table[column]])
            # As for empty cells, the names fill in where they agree with the rest.
            named = side.named.columns.get(column) if side.named else None
            agree = named is not None and not differ(table[column][~blank], named[~blank]).any()
            table[column] = np.where(blank, named if named is not None and agree else "", table[column])
        experiment = experiment.with_side(name, replace(side, table=table))
    return experiment


def _from_names(columns: list[str], experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        assert side.named is not None
        experiment = experiment.with_columns(name, {column: side.named.columns[column] for column in columns})
    return experiment


def _with_cameras(found: Experiment, cameras: Mapping[SideName, Texts], experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        # By rows of the file, since padding is still there when the effect of its repair is measured.
        cells, rows = side.column("camera").copy(), side.row_numbers
        cells[np.isin(rows, found.side(name).file_rows(np.arange(len(cameras[name]))))] = cameras[name]
        experiment = experiment.with_columns(name, {"camera": cells})
    return experiment


def _camera_key(name: str) -> str:
    return found[1] if (found := _CAMERA.fullmatch(name)) else name.casefold()


def _respelled(merged: dict[str, str], experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        cells = np.array([merged.get(cell, cell) for cell in side.column("camera")], dtype=object)
        experiment = experiment.with_columns(name, {"camera": cells})
    return experiment


def _changes(before: Experiment, after: Experiment) -> list[Change]:
    changes = []
    for (name, side), column in product(before.sides(), ("id", "camera")):
        old, new = side.column(column), after.side(name).column(column)
        rows = np.flatnonzero(differ(old, new))
        for row, was, now in zip(side.file_rows(rows).tolist(), old[rows], new[rows], strict=True):
            changes.append(Change(name, row, "relabelled", f"{column} {was} becomes {now}"))
    return changes
