"""Ids and cameras that are wrong.

Labels may be renumbered, so long as one numbering serves both sides. Where they group the images otherwise
than benchmark-style file names do, as when each side or shard is renumbered on its own or camera 10 is read
as 1, the names win. So do a recognised benchmark's own cameras.
One image under two ids is an error. One camera spelled two ways is merged, with a
warning.

Remedy: read ids and cameras from the file names, or number them once for queries and gallery together.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from reid_audit.arrays import Bools, Ints, Texts
from reid_audit.evidence.benchmark_cameras import foreign_cameras
from reid_audit.labels import DISTRACTOR_ID, JUNK_ID, differ
from reid_audit.plugin import (
    BLANK,
    SIDES,
    Alignment,
    Chance,
    Change,
    Codes,
    Copies,
    Experiment,
    Finding,
    Repair,
    SideName,
    Stage,
    check,
    count,
    distinct_in_group,
    error,
    listing,
    passed,
    warning,
)
from reid_audit.scoring.place_truth import truth_of

NUMBER_ONCE = "Read the labels from the file names, or number them once for queries and gallery together."
_CAMERA = re.compile(r"(?i)(?:c|cam|camera)?[-_ ]?0*(\d+)")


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
            if (differing := _contradictions(experiment, column, named, query.camera_is_per_identity)).any():
                wrong[column] = differing
                causes.append(_cause(column, experiment.codes(column), named))
    if not wrong:
        yield passed(f"Ids and cameras agree with the {query.grammar} file names.")
        return
    at, cut = np.flatnonzero(np.any(list(wrong.values()), axis=0)), len(experiment.query)
    rows = at[at < cut], at[at >= cut] - cut
    message = f"The labels contradict the file names in {count(at.size, 'row')}: {listing(causes)}."
    relabelled = _from_names(list(wrong), experiment)
    if alignment.standing.rescues(Alignment(relabelled, truth_of(relabelled)).standing, share=0.5):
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
        examples = listing((" and ".join(map(repr, names)) for names in groups), 3)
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
                f"One camera is spelled in two ways ({examples}). They were merged.",
                "Spell each camera one way.",
                *rows,
                fix=repair,
            )


@check("labels", Stage.LABELS, only="identities")
def against_the_benchmark(experiment: Experiment) -> Iterator[Finding]:
    if (found := foreign_cameras(experiment)) is None:
        return
    message = f"The ids are those of {found.split.title}, but the cameras are not: {found.cause}."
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
def one_image_under_two_ids(experiment: Experiment, copies: Copies) -> Iterator[Finding]:
    ids = experiment.codes("id")
    people = np.where(np.concatenate(ids.named(JUNK_ID)), BLANK, ids.both)
    rows = np.flatnonzero(distinct_in_group(copies.first, people) > 1)
    if not rows.size:
        return
    query, gallery = copies.by_side(rows)
    across = (
        np.isin(copies.codes.query[query], copies.codes.gallery[gallery]).any()
        and experiment.same_image is None
    )
    example = np.unique(ids.both[copies.first == copies.first[rows[0]]])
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
            (copies.place(copies.first[row]), copies.place(row))
            for row in rows.tolist()
            if copies.first[row] != row
        ],
    )


@check("labels", only="identities")
def renumbered_without_names(chance: Chance) -> Iterator[Finding]:
    if chance.renumbered_per_side:
        yield error(
            "The ids seem renumbered for each side on its own: each side's ids count up without a gap and "
            "group its "
            "own images well, but across the sides their matches rank at chance. "
            "Without file names this cannot be repaired.",
            NUMBER_ONCE,
        )


def _contradictions(experiment: Experiment, column: str, named: Codes, per_identity: bool) -> Bools:
    given = experiment.codes(column)
    table, names, known = given.both, named.both, named.both != BLANK
    wrong = np.zeros(len(known), bool)
    if column == "id":
        wrong = (
            known
            & (table != BLANK)
            & (np.concatenate(given.named(JUNK_ID)) != np.concatenate(named.named(JUNK_ID)))
        )
        # Distractors may have any id, or none, that no query has.
        unasked = ~np.isin(table, given.query) & ~np.isin(names, named.query)
        known &= (
            ~(unasked & np.concatenate(named.named(DISTRACTOR_ID)))
            & ~np.concatenate(named.named(JUNK_ID))
            & (table != BLANK)
        )
    elif per_identity:
        table, names = (
            codes + 1 + (codes.max() + 2) * (experiment.codes("id").both + 1) for codes in (table, names)
        )
    wrong[known] |= _outvoted(table[known], names[known]) | _outvoted(names[known], table[known])
    return wrong


def _outvoted(groups: Ints, values: Ints) -> Bools:
    """Rows whose value is not the commonest in their group."""
    keys = groups * (int(values.max(initial=0)) + 2) + values
    _, example, pair, votes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    by_votes = np.lexsort((-votes, groups[example]))
    winners = by_votes[np.unique(groups[example][by_votes], return_index=True)[1]]
    return ~np.isin(pair, winners)


def _cause(column: str, given: Codes, named: Codes) -> str:
    def agree(table: Ints, names: Ints) -> bool:
        return not (_outvoted(table, names) | _outvoted(names, table)).any()

    if all(agree(getattr(given, name), getattr(named, name)) for name in SIDES) and not agree(
        given.both, named.both
    ):
        return f"{column}s are numbered for each side on its own"
    first_digits = np.array([int(name.lstrip("-")[0]) for name in named.names])
    if column == "camera" and agree(given.both, first_digits[named.both]):
        return "only the first digit of each camera was read"
    return f"the {column}s group the images differently"


def _from_names(columns: list[str], experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        assert side.named is not None
        experiment = experiment.with_side(
            name, replace(side, table=side.table | {column: side.named.columns[column] for column in columns})
        )
    return experiment


def _with_cameras(found: Experiment, cameras: Mapping[SideName, Texts], experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        # By rows of the file, since padding is still there when the effect of its repair is measured.
        cells, rows = side.column("camera").copy(), side.row_numbers
        cells[np.isin(rows, found.side(name).file_rows(np.arange(len(cameras[name]))))] = cameras[name]
        experiment = experiment.with_side(name, replace(side, table=side.table | {"camera": cells}))
    return experiment


def _camera_key(name: str) -> str:
    return found[1] if (found := _CAMERA.fullmatch(name)) else name.casefold()


def _respelled(merged: dict[str, str], experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        cells = np.array([merged.get(cell, cell) for cell in side.column("camera")], dtype=object)
        experiment = experiment.with_side(name, replace(side, table=side.table | {"camera": cells}))
    return experiment


def _changes(before: Experiment, after: Experiment) -> list[Change]:
    changes = []
    for (name, side), column in product(before.sides(), ("id", "camera")):
        old, new = side.column(column), after.side(name).column(column)
        rows = np.flatnonzero(differ(old, new))
        for row, was, now in zip(side.file_rows(rows).tolist(), old[rows], new[rows], strict=True):
            changes.append(Change(name, row, "relabelled", f"{column} {was} becomes {now}"))
    return changes
