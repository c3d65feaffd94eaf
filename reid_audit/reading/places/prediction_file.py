"""The MSLS prediction format: a query's key, then the database keys that it retrieves, best first."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.text import read_text
from reid_audit.model.places import PredictionLine, Predictions

_FORMAT = "Write one line per query: its key, then its database keys, with spaces between them."


def read_predictions(path: Path) -> Predictions:
    """Commas join the keys of a window, so only spaces, tabs and semicolons separate entries."""
    lines = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        keys = [key.strip(",") for key in line.partition("#")[0].replace(";", " ").replace('"', " ").split()]
        if keys := [key for key in keys if key]:
            lines.append(PredictionLine(number, keys[0], keys[1:]))
    if not any(line.entries for line in lines):
        commas = (
            " Its keys are joined by commas, which mark a window."
            if any("," in line.query for line in lines)
            else ""
        )
        raise InputError(path, f"no line holds a query and a prediction.{commas}", _FORMAT)
    return Predictions(str(path), lines)


def predictions_text(lists: Iterable[tuple[str, Sequence[str]]]) -> str:
    return "".join(f"{' '.join([query, *entries])}\n" for query, entries in lists)
