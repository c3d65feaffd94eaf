"""Where a table's ids or cameras contradict those in the file names, whatever the numbering."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from reid_audit.plugin import (
    BLANK,
    DISTRACTOR_ID,
    JUNK_ID,
    SIDES,
    Alignment,
    Bools,
    Codes,
    Experiment,
    Finding,
    Ints,
    Result,
    Scorer,
    Stage,
    check,
    count,
    error,
    evidence,
    figures,
    listing,
    note,
    passed,
    warning,
)

from .relabelling import NUMBER_ONCE, relabelling

# Shares of the rows. People correct a few labels by hand, but a fault in the code touches many.
MANY, MOST = 0.1, 1 / 3
MOST_SHARDS = 8


@dataclass(frozen=True, eq=False)
class Contradiction:
    column: str
    given: Codes
    named: Codes
    # Queries first, then the gallery.
    rows: Bools


@evidence
def contradicted_names(experiment: Experiment) -> list[Contradiction]:
    query, gallery = experiment.query.named, experiment.gallery.named
    if query is None or gallery is None:
        return []
    found = []
    for column in ("id", "camera"):
        cells = query.columns[column], gallery.columns[column]
        # A column that came from the names cannot contradict them.
        if any(
            side.table[column] is not own for (_, side), own in zip(experiment.sides(), cells, strict=True)
        ):
            named = Codes.of(*cells)
            if (rows := _contradictions(experiment, column, named, query.camera_is_per_identity)).any():
                found.append(Contradiction(column, experiment.codes(column), named, rows))
    return found


@check("labels", Stage.LABELS, only="identities")
def known_faults(experiment: Experiment, contradicted_names: list[Contradiction]) -> Iterator[Finding]:
    if causes := {each: cause for each in contradicted_names if (cause := _known_fault(each))}:
        yield _read_again(experiment, list(causes), listing(causes.values()))


@check("labels", Stage.NUMBERING, only="identities")
def ids_that_fit_worse_than_the_names(
    experiment: Experiment, alignment: Alignment, contradicted_names: list[Contradiction]
) -> Iterator[Finding]:
    if any(each.column == "id" and each.rows.mean() > MANY for each in contradicted_names):
        by_names = alignment.of(_from_names(contradicted_names, experiment)).standing
        if by_names.rescues(alignment.standing, share=0.7):
            yield _read_again(experiment, contradicted_names, "the names fit the scores, and the ids do not")


@check("labels", only="identities")
def table_against_the_names(
    experiment: Experiment, audited: Result, alignment: Alignment, contradicted_names: list[Contradiction]
) -> Iterator[Finding]:
    if experiment.query.named is None or experiment.gallery.named is None:
        yield passed("The file names hold no labels to compare with.")
        return
    if not contradicted_names:
        yield passed(f"Ids and cameras agree with the {experiment.query.named.grammar} file names.")
        return
    wrong = _rows(contradicted_names)
    rows = experiment.by_side(np.flatnonzero(wrong))
    columns = listing(f"{each.column}s" for each in contradicted_names)
    message = f"The table's {columns} contradict the file names in {count(wrong.sum(), 'row')}."
    relabelled = _from_names(contradicted_names, experiment)
    if alignment.standing.rescues(alignment.of(relabelled).standing, share=0.5):
        message += " The features follow the labels, so the names are out of step and were not used."
        yield error(message, "List the file names in the order of the features.", *rows)
        return
    by_names = Scorer(relabelled).score(audited.protocol)
    outcome = f"; the names would give {figures(by_names.metrics)}" if by_names.matched.any() else ""
    report = warning if wrong.mean() > MANY else note
    if any(map(_is_scrambled, contradicted_names)):
        report = error
    yield report(
        f"{message} The table was scored{outcome}.",
        "If the table corrects the names, say so beside the figure. If not, read the labels from the names.",
        *rows,
        effect=by_names.minus(audited) if outcome else None,
    )


def _read_again(experiment: Experiment, found: list[Contradiction], cause: str) -> Finding:
    rows = np.flatnonzero(_rows(found))
    title = f"{listing(f'{each.column}s' for each in found)} left contradicting the names"
    return error(
        f"The labels contradict the file names in {count(rows.size, 'row')}: {cause}. "
        "They were read again from the names.",
        NUMBER_ONCE,
        *experiment.by_side(rows),
        fix=relabelling(title, partial(_from_names, found), experiment),
    )


def _rows(found: list[Contradiction]) -> Bools:
    rows: Bools = np.logical_or.reduce([each.rows for each in found])
    return rows


def _from_names(found: list[Contradiction], experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        assert side.named is not None
        for each in found:
            # A name that holds no label leaves the table's cell as it is.
            named = side.named.columns[each.column]
            cells = named if all(named) else np.where(named != "", named, side.column(each.column))
            experiment = experiment.with_columns(name, {each.column: cells})
    return experiment


def _known_fault(found: Contradiction) -> str | None:
    """The mistake in a loader that gives exactly this contradiction, if there is one."""
    column, given, named, is_widespread = found.column, found.given, found.named, found.rows.mean() > MANY
    junk, is_known = np.concatenate(named.named(JUNK_ID)), named.both != BLANK
    if column == "id" and junk.any() and not np.concatenate(given.named(JUNK_ID)).any():
        junk_ids = np.unique(given.both[junk])
        if len(junk_ids) == 1 and not (found.rows & ~junk).any():
            return "the junk was numbered as a person"
    in_query = np.arange(len(is_known)) < len(given.query)
    sides = [(given.both[rows & is_known], named.both[rows & is_known]) for rows in (in_query, ~in_query)]
    if all(_agree(*each) and (is_widespread or _keeps_order(*each)) for each in sides):
        return (
            None
            if _agree(given.both[is_known], named.both[is_known])
            else f"{column}s are numbered for each side on its own"
        )
    if column == "camera":
        first_digits = np.array([int(name.lstrip("-")[0]) for name in named.names])
        if _agree(given.both[is_known], first_digits[named.both[is_known]]):
            return "only the first digit of each camera was read"
        is_constant = all(np.ptp(getattr(given, name)) == 0 for name in SIDES)
        if is_constant or all(len(np.unique(cells)) == len(cells) for cells in (given.query, given.gallery)):
            return "the cameras are placeholders"
    if is_widespread and all(_is_numbered_by_shard(*each) for each in sides):
        return f"{column}s are numbered for each shard on its own"
    return None


def _agree(table: Ints, names: Ints) -> bool:
    return not (_outvoted(table, names) | _outvoted(names, table)).any()


def _keeps_order(table: Ints, names: Ints) -> bool:
    return bool((np.diff(table[np.argsort(names)]) >= 0).all())


def _is_numbered_by_shard(table: Ints, names: Ints) -> bool:
    """The rows fall into a few runs. Each run agrees with the names, and counts from the same start."""
    starts = [0]
    name_of: dict[int, int] = {}
    label_of: dict[int, int] = {}
    for row, (label, name) in enumerate(zip(table.tolist(), names.tolist(), strict=True)):
        if name_of.setdefault(label, name) != name or label_of.setdefault(name, label) != label:
            starts.append(row)
            name_of, label_of = {label: name}, {name: label}
    return (
        len(starts) <= MOST_SHARDS
        and len({int(run.min()) for run in np.split(table, starts[1:]) if run.size}) == 1
    )


def _is_scrambled(found: Contradiction) -> bool:
    """Whether cameras are both merged and split in many rows. Only one of the two can be on purpose."""
    given, named = found.given.both, found.named.both
    return found.column == "camera" and bool(
        min(_outvoted(given, named).mean(), _outvoted(named, given).mean()) > MOST
    )


def _contradictions(experiment: Experiment, column: str, named: Codes, per_identity: bool) -> Bools:
    """Rows, queries first, that the column groups otherwise than the names do."""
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
