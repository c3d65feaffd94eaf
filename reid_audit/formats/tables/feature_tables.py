"""One CSV that holds labels, and features in numbered columns: image,id,camera,f0,f1,f2..."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.arrays.number_text import Row, parsed, text_lines
from reid_audit.formats.arrays.refusals import Refusal
from reid_audit.formats.tables.columns import is_image_name, name_columns
from reid_audit.formats.tables.layout import Headers
from reid_audit.formats.tables.sniffing import first_lines
from reid_audit.model.names import natural_order
from reid_audit.support.arrays import Array, Table

_FEATURE = re.compile(r"(?:[defv]|feats?|features?|emb|embedding|desc|descriptor|dim|col)?\d{1,6}")
_LEAST_FEATURES = 8
_MOST_TITLES = 5


@dataclass(frozen=True)
class FeatureTable:
    path: Path
    header: Row
    # Where the features stand in a row, in the order of their numbers.
    positions: list[int]
    encoding: str | None

    def features(self) -> Array:
        with text_lines(self.path, self.encoding) as rows:
            picked = (
                row._replace(cells=[row.cells[at] for at in self.positions]) for row in self._body(rows)
            )
            return np.stack([values for _, values in parsed(picked, skip=0)])

    def labels(self, renames: Mapping[str, str]) -> Table:
        others = sorted(set(range(len(self.header.cells))) - set(self.positions))
        with text_lines(self.path, self.encoding) as rows:
            columns = zip(
                *([row.cells[at].strip() for at in others] for row in self._body(rows)), strict=True
            )
            by_header = {
                self.header.cells[at].strip() or f"column {at + 1}": cells
                for at, cells in zip(others, columns, strict=True)
            }
        return name_columns(self.path, by_header, renames)

    def _body(self, rows: Iterator[Row]) -> Iterator[Row]:
        width = len(self.header.cells)
        for row in (each for each in rows if each.line > self.header.line):
            if not len(row.cells) <= width <= row.width:
                raise Refusal(
                    f"has {row.width} cells on line {row.line}, where its header has {width}",
                    "If it is truncated, save it again. Quote any cell that holds the separator.",
                )
            yield row._replace(cells=row.cells + [""] * (width - len(row.cells)))


def feature_table(path: Path, renames: Mapping[str, str], encoding: str | None = None) -> FeatureTable | None:
    """None unless the header has numbered columns, and labels beside them."""
    lines = first_lines(path, encoding)[:_MOST_TITLES] if path.suffix.lower() in (".csv", ".tsv") else []
    if not any(len(_numbered(re.split(r'[,;\t"]', line))) >= _LEAST_FEATURES for line in lines):
        return None
    try:
        with text_lines(path, encoding) as rows:
            head = [row for row in islice(rows, _MOST_TITLES + 1) if len(row.cells) > _LEAST_FEATURES]
    except InputError:
        # The reader that takes the file next will report the problem.
        return None
    if len(head) < 2 or any(map(is_image_name, head[0].cells)):
        return None
    header, first, positions = head[0], head[1], _numbered(head[0].cells)
    has_labels = Headers.of(renames).count(header.cells) or any(map(is_image_name, first.cells))
    if not has_labels or len(positions) < _LEAST_FEATURES:
        return None
    return FeatureTable(path, header, positions, encoding)


def _numbered(headers: list[str]) -> list[int]:
    names = [re.sub(r"[ _]", "", header.lower()) for header in headers]
    return [at for at in natural_order(names) if _FEATURE.fullmatch(names[at])]
