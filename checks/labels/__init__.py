"""Ids and cameras that are wrong.

Labels may be renumbered, so long as one numbering serves both sides. Where a table groups the images
otherwise than benchmark-style file names do, the table is scored. A note gives the figure by the names, or a
warning if over a tenth of the rows differ. The names win only over a known fault: each side or shard numbered
on its own, camera 10 read as 1, placeholder cameras, junk numbered as a person, or ids that do not fit the
scores while the names do. A recognised benchmark's own cameras win in the same way.

Without names, ids that count from 0 on one side and from 1 on the other are an error, and are renumbered if
the scores are near chance as they stand. Cameras counted in those two ways are renumbered with a warning,
unless the scores speak against it. Ids that fit the scores only among the rows of one side, or of one process
of a distributed job, are an error. Cameras that seem numbered for each side are a warning. Neither can be
repaired. Tracklets whose numbers start again in each camera are told apart. One image under two ids is an
error. One camera spelled two ways is merged, with a warning. A camera, sequence or outfit written as `n/a`,
`nan` or `None` is blank; an id is not.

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

from .relabelling import NUMBER_ONCE, relabelling, renamed

_CAMERA = re.compile(r"(?i)(?:(?:c|cam|camera)[-_ ]?)?0*(\d+)")
# Columns in which two rows that both say "n/a" would pass for having one value.
GROUPING_COLUMNS = ("camera", "sequence", "clothes")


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


@check("labels", Stage.NUMBERING, only="identities")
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
            repair = relabelling("camera spellings kept apart", partial(_respelled, merged), experiment)
            yield warning(
                f"{count(len(groups), 'camera', 'are')} spelled in more than one way ({examples}). "
                "The spellings were merged.",
                "Spell each camera one way.",
                *rows,
                fix=repair,
            )


@check("labels", Stage.NUMBERING, only="identities")
def against_the_benchmark(
    experiment: Experiment, foreign_cameras: ForeignCameras | None
) -> Iterator[Finding]:
    if (found := foreign_cameras) is None:
        return
    message = f"The ids are those of {found.official.title}, but the cameras are not: {found.cause}."
    if found.corrected is None:
        yield error(f"{message} They were scored as they stand.", NUMBER_ONCE)
        return
    relabel = partial(_with_cameras, experiment, found.corrected)
    query, gallery = (
        np.flatnonzero(differ(side.column("camera"), found.corrected[name]))
        for name, side in experiment.sides()
    )
    yield error(
        f"{message} The benchmark's own were restored.",
        NUMBER_ONCE,
        query,
        gallery,
        fix=relabelling("cameras left as they were numbered", relabel, experiment),
    )


@check("labels", Stage.FEATURES, only="identities")
def one_image_under_two_ids(
    experiment: Experiment, copies: Copies, images_if_any: Images | None
) -> Iterator[Finding]:
    ids = experiment.codes("id")
    rows = np.flatnonzero(copies.under_two_ids)
    if not rows.size or copies.sides_share_an_array:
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
        experiment = experiment.with_columns(name, renamed(side, "camera", merged))
    return experiment
