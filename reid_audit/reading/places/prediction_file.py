"""Ranked lists as text: a query and its list on each line, as in MSLS, or one pair on each, as in kapture."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import is_image_name
from reid_audit.formats.text import read_text
from reid_audit.model.cells import parse_number
from reid_audit.model.places import PredictionLine, Predictions

_FORMAT = "Write one line per query: its key, then its database keys, with spaces between them."
# The headers of a table of pairs: the query's, the match's and the score's.
_HEADERS = tuple(
    re.compile(rf"(?i)({words})s?([-_ ]?(image|img|name|path|file|key|id|idx|index))?")
    for words in (
        "q|qry|query",
        "match|map|db|database|ref|reference|gallery|pred|prediction|retrieved|candidate",
        "score|sim|similarity|dist|distance|rank",
    )
)
_MOST_TITLE_ROWS = 10
_COMMENT = re.compile(r"(^|\s)#.*")


def read_predictions(path: Path, encoding: str | None = None) -> Predictions:
    text = read_text(path, encoding=encoding)
    numbered = [
        (number, cleaned)
        for number, line in enumerate(text.split("\n"), 1)
        if (cleaned := (_COMMENT.sub("", line) if "#" in line else line).replace('"', "").strip(" \t\r,;"))
    ]
    lines = _from_pairs(numbered, path, is_kapture="kapture" in text[:200]) or _from_lists(numbered)
    if not any(line.entries for line in lines):
        has_commas = any("," in line.query for line in lines)
        commas = " Its keys are joined by commas, which mark a window." if has_commas else ""
        raise InputError(path, f"no line holds a query and a prediction.{commas}", _FORMAT)
    return Predictions(str(path), lines)


def _from_lists(numbered: list[tuple[int, str]]) -> list[PredictionLine]:
    """Commas join the keys of a window, unless they stand between file names."""
    lines = []
    for number, text in numbered:
        if is_image_name(text) and "," in text:
            keys = [key.strip() for key in text.split(",")]
        else:
            keys = [key.strip(",") for key in text.replace(";", " ").split()]
        query, *entries = (key for key in keys if key)
        lines.append(PredictionLine(number, query, entries))
    return lines


def _from_pairs(numbered: list[tuple[int, str]], path: Path, is_kapture: bool) -> list[PredictionLine]:
    """Empty unless each line holds a query, one match and perhaps a score."""
    separator = next((each for each in "\t;," if numbered and each in numbered[-1][1]), None)
    rows = [(number, [cell.strip() for cell in text.split(separator)]) for number, text in numbered]
    rows = _below_the_header(rows)
    others = [number for number, cells in rows if not _is_pair(cells)]
    if others and (is_kapture or (separator == "," and 2 * len(others) < len(rows))):
        cause = f"line {others[0]} is not a query, a match and perhaps a score, as most lines are"
        raise InputError(path, cause, "Correct or remove that line.")
    if others or not rows:
        return []
    by_query = defaultdict(list)
    for number, cells in rows:
        by_query[cells[0]].append((number, cells))
    # A file of lists with one entry each holds each query once, and reads the same either way.
    if not is_kapture and 2 * len(by_query) > len(rows) and not all(is_image_name(each) for each in by_query):
        return []
    return [
        PredictionLine(pairs[0][0], query, _best_first([cells for _, cells in pairs], path, is_kapture))
        for query, pairs in by_query.items()
    ]


def _below_the_header(rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """If there is a header: the rows below it, with only the columns that it names, in the usual order."""
    for at, (_, header) in enumerate(rows[:_MOST_TITLE_ROWS]):
        found = [[column for column, cell in enumerate(header) if each.fullmatch(cell)] for each in _HEADERS]
        if len(found[0]) == len(found[1]) == 1:
            columns = [each[0] for each in found if each]
            return [
                (number, [cells[column] for column in columns if column < len(cells)])
                for number, cells in rows[at + 1 :]
            ]
    return rows


def _is_pair(cells: list[str]) -> bool:
    # A whole number in third place could be the key of a second match, unless the matches are file names.
    has_score = len(cells) == 3 and all(cells) and parse_number(cells[2]) is not None
    return (len(cells) == 2 and all(cells)) or (has_score and ("." in cells[2] or not cells[1].isdecimal()))


def _best_first(pairs: list[list[str]], path: Path, is_kapture: bool) -> list[str]:
    """The matches in the file's order, which the scores must confirm. A kapture score is a similarity."""
    if all(len(cells) == 3 for cells in pairs):
        scores = [parse_number(cells[2]) or 0.0 for cells in pairs]
        steps = [later - earlier for earlier, later in pairwise(scores)]
        if min(steps, default=0) < 0 < max(steps, default=0):
            if not is_kapture:
                cause = f"the matches of {pairs[0][0]} are not in the order of their scores"
                raise InputError(path, cause, "Write each query's matches best first.")
            pairs = [pairs[at] for at in sorted(range(len(pairs)), key=lambda at: -scores[at])]
    return [cells[1] for cells in pairs]


def predictions_text(lists: Iterable[tuple[str, Sequence[str]]]) -> str:
    return "".join(f"{' '.join([query, *entries])}\n" for query, entries in lists)
