"""Reads the columns that say which side each row belongs to."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import COLUMN_PARTS
from reid_audit.model.cells import flags, is_blank, parse_flag
from reid_audit.model.experiment import SIDES
from reid_audit.model.names import columns_in_names
from reid_audit.reading.roles import Draft
from reid_audit.reading.vocabulary import meaning_of
from reid_audit.support.arrays import Bools, Ints, Table, Texts
from reid_audit.support.wording import count, listing

MARK_ROWS = "Mark each row as query, gallery, train or unused in a split column, or give num_query."
_VALIDATION = ("val", "valid", "validation", "dev")
_UNUSED = ("", "unused", "unassigned", "none", "ignore")
_MOST_ROLES = 6


class Division(NamedTuple):
    # Each side's rows in the whole set.
    rows: Mapping[str, Ints]
    # How the sides were told apart, for the report.
    method: str
    # The queries come first, and the gallery is the rest.
    joined: bool = False


def by_split_column(whole: Draft) -> Division | None:
    """None if no column marks the sides."""
    header, columns = split_under_another_header(whole)
    whole = replace(whole, table=whole.table | columns)
    values = sorted(set(whole.table.get("split", ())))
    has_flags = bool(whole.table.keys() & {"is_query", "is_gallery"})
    if len(values) < 2 and not has_flags:
        return None
    # Beside flags, the split column only tells the training rows.
    sides = (
        {cell: meaning_of(cell).side or "" for cell in values}
        if has_flags
        else _sides_of(values, whole.label_source)
    )
    split = np.array([sides[cell] for cell in whole.table.get("split", ())] or [""] * whole.rows)
    masks: dict[str, Bools] = {side: split == side for side in (*SIDES, "train", "test")}
    method = f"by the {header or 'split'} column"
    if has_flags:
        masks |= _flagged(whole, ~masks["train"])
        method = f"by the {header} column" if header else "by the is_query and is_gallery columns"
    elif masks["query"].any() != masks["gallery"].any():
        masks["gallery" if masks["query"].any() else "query"] = masks["test"]
    elif not masks["query"].any():
        other = "train" if _tests_known_ids(whole.table, masks) else "test"
        masks["query"], masks["gallery"] = masks["test"], masks[other]
        method = f"test rows are the queries, and {other} rows the gallery"
    for side in (each for each in SIDES if not masks[each].any()):
        cause = f"its split has no {side} rows" + (
            f" (it has {listing(map(repr, values))})" if values else ""
        )
        raise InputError(whole.label_source, cause, MARK_ROWS)
    scored = masks["query"] | masks["gallery"]
    if unused := int((~scored & ~masks["train"]).sum()):
        method += f", leaving out {count(unused, 'row')} of neither side"
    masks["train"] = masks["train"] & ~scored
    rows = {side: np.flatnonzero(masks[side]) for side in (*SIDES, "train") if masks[side].any()}
    return Division(rows, method)


def split_under_another_header(whole: Draft) -> tuple[str, Table]:
    """A column such as `role` that marks the sides where the usual ones do not, and what it stands for."""
    table, split = whole.table, whole.table.get("split")
    if table.keys() & {"is_query", "is_gallery"} or (split is not None and _sides_in(split) & set(SIDES)):
        return "", {}
    for header, cells in table.items():
        if header == "query" and not _other_than_flags(cells):
            return header, {f"is_{side}": table[side] for side in SIDES if side in table}
        if (
            header not in COLUMN_PARTS
            and "query" in (sides := _sides_in(cells))
            and sides & {"gallery", "test"}
        ):
            if split is None:
                return header, {"split": cells}
            marked = np.isin(cells, [cell for cell in set(cells) if _sides_in([cell]) & set(SIDES)])
            if len(found := sorted(set(split[marked]))) > 1:
                cause = f"its {header} column marks sides in both the {found[0]!r} and the {found[1]!r} split"
                raise InputError(whole.label_source, cause, "Keep the rows of one evaluation.")
            return header, {"split": np.where(marked, cells, split)}
    return "", {}


def _sides_in(cells: Iterable[str]) -> set[str | None]:
    """The sides that the cells name. Empty if there are many values. Single letters do not count."""
    values = set(cells)
    meanings = (
        [meaning_of(_folded(cell)) for cell in values if len(cell) > 1] if len(values) <= _MOST_ROLES else []
    )
    return {meaning.side for meaning in meanings}


def _sides_of(values: list[str], source: str) -> dict[str, str]:
    """The side that each value of a split column stands for, or ""."""
    sides = {cell: meaning_of(_folded(cell)).side or "" for cell in values}
    if odd := [cell for cell in values if not sides[cell] and cell.lower() not in (*_VALIDATION, *_UNUSED)]:
        raise InputError(source, f"its split column holds {odd[0]!r}, which is no side", MARK_ROWS)
    if not {"test", *SIDES} & set(sides.values()):
        sides |= {cell: "test" for cell in values if cell.lower() in _VALIDATION}
    for side in (*SIDES, "test"):
        spellings = sorted({_folded(cell) for cell, role in sides.items() if role == side})
        if len(spellings) > 1:
            cause = f"both {spellings[0]!r} and {spellings[1]!r} in its split column could be the {side} rows"
            raise InputError(source, cause, "Keep the rows of one evaluation, under one name.")
    return sides


def _folded(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).lower().rstrip(".")


def _flagged(whole: Draft, may_be_scored: Bools) -> dict[str, Bools]:
    """Each side's rows. If only one side has a column of flags, the other side is the rest."""
    given = {}
    for side in (each for each in SIDES if f"is_{each}" in whole.table):
        if odd := _other_than_flags(cells := whole.table[f"is_{side}"]):
            cause = f"its is_{side} column holds {min(odd)!r}"
            raise InputError(whole.label_source, cause, "Write true or false, or 1 or 0.")
        given[side] = flags(cells)
    rest = may_be_scored & ~next(iter(given.values()))
    return {side: given.get(side, rest) for side in SIDES}


def _other_than_flags(cells: Texts) -> set[str]:
    return {cell.lower() for cell in set(cells) if parse_flag(cell) is None and not is_blank(cell)}


def _tests_known_ids(table: Table, masks: dict[str, Bools]) -> bool:
    """Whether most test ids are training ids, as in animal data sets. Training rows are then the gallery."""
    if "id" not in table:
        return False
    trained, tested = (table["id"][masks[side]] for side in ("train", "test"))
    # Person data sets may number each split from 0 or 1. Their file names show that they are such data sets.
    if columns_in_names(table):
        return False
    known = set(trained)
    return 2 * sum(each in known for each in tested) > len(tested)
