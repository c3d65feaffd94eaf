"""Tables of labels: CSV, TSV, Excel, JSON, Parquet, Feather, and the list files that benchmarks ship."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import (
    COLUMN_PARTS,
    bare_header,
    canonical_column,
    holds_images,
    is_image_name,
    name_columns,
    own_name,
)
from reid_audit.formats.tables.frames import ARROW_SUFFIXES, FRAME_SUFFIXES, frame_columns
from reid_audit.formats.tables.layout import (
    NUMBER,
    Headers,
    Rows,
    extent,
    holds_names,
    holds_numbers,
    is_data,
    is_remark,
    is_total,
    is_units,
    line_number,
    top_rows,
    usual,
)
from reid_audit.formats.tables.text_rows import LIST_SUFFIXES, text_rows
from reid_audit.formats.tables.workbooks import UNCOMPUTED, Sheet, read_sheets
from reid_audit.support.arrays import Table

# `read_table` also reads FRAME_SUFFIXES. Most JSON files are not tables, so ask `holds_labels` about those.
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", *LIST_SUFFIXES)

_ADD_HEADER = "Add a first line that names the columns, as in image,id,camera."


def read_table(path: Path, renames: Mapping[str, str] = {}, encoding: str | None = None) -> Table:
    """The columns of a table, as stripped text. `renames` maps a part, such as `id`, to the user's header."""
    headers = Headers.of(renames)
    if path.suffix.lower() in FRAME_SUFFIXES:
        by_header = frame_columns(path, headers, encoding)
        if not all(map(str.isdecimal, by_header)) or headers.count(by_header):
            return name_columns(path, by_header, renames)
        return _table(path, [list(row) for row in zip(*by_header.values(), strict=True)], None, {})
    if path.suffix.lower() == ".xlsx":
        sheets = read_sheets(path)
        rows = next((sheets[title].rows for title in _main_sheet(path, sheets, headers)), [])
    else:
        rows = text_rows(path, headers, encoding)
    return _table(path, rows, headers.find(rows), renames)


def further_sheets(path: Path, renames: Mapping[str, str]) -> dict[str, Callable[[], Table]]:
    """A reader for each sheet that `read_table` leaves out. A short sheet holds notes, and has no columns."""
    sheets, headers = read_sheets(path), Headers.of(renames)
    lengths = [len(sheets.pop(title).rows) for title in _main_sheet(path, sheets, headers)]
    return {
        title: partial(_table, Path(f"{path}:{title}"), rows, headers.find(rows), renames)
        if 2 * len(rows) > max(lengths, default=0)
        else dict
        for title, (rows, _) in sheets.items()
    }


def _table(path: Path, rows: Rows, top: int | None, renames: Mapping[str, str]) -> Table:
    if top is None:
        table = name_columns(path, _columns_by_content(path, rows), {})
    else:
        table = name_columns(path, _columns_by_header(path, rows, top), renames)
    _refuse_broken_cells(path, table)
    return table


def holds_labels(path: Path, renames: Mapping[str, str] = {}, encoding: str | None = None) -> bool:
    """Whether a file with one of FRAME_SUFFIXES may be a table of images, ids or cameras.

    A table with a fault counts, and so does a Parquet file that cannot be opened: `read_table` reports both.
    """
    headers = Headers.of(renames)
    try:
        by_header = frame_columns(path, headers, encoding)
    except InputError:
        return path.suffix.lower() in ARROW_SUFFIXES
    return any(
        canonical_column(header) in ("image", "id", "camera")
        or bare_header(header) in headers.renamed
        or holds_images(cells)
        or (list(by_header) == ["0"] and holds_numbers(cells))
        for header, cells in by_header.items()
        if len(cells) > 1
    )


def _refuse_broken_cells(path: Path, table: Table) -> None:
    for part in COLUMN_PARTS:
        if part in table and UNCOMPUTED in table[part]:
            cause = f"the {part} column holds formulas whose values were never saved"
            raise InputError(path, cause, "Open it in a spreadsheet program, and save it again.")
    for part in ("image", "id", "camera"):
        if part in table and "\n" in "".join(table[part].tolist()):
            cell = next(cell for cell in table[part] if "\n" in cell)
            raise InputError(
                path, f"the {part} {cell[:60]!r} runs over several lines", "Look for a stray quotation mark."
            )


def _main_sheet(path: Path, sheets: Mapping[str, Sheet], headers: Headers) -> list[str]:
    """The title of the sheet that holds the table, if there is one. The usual headers decide first."""
    visible = {title: sheet.rows for title, sheet in sheets.items() if sheet.is_visible}

    def headed(known: Headers) -> list[str]:
        tops = {title: known.find(rows) for title, rows in visible.items()}
        return [title for title, top in tops.items() if top is not None and known.count(visible[title][top])]

    titles = headed(Headers.of({})) or headed(headers) or list(visible)
    if len(titles) > 1:
        raise InputError(
            path,
            f"the sheets {titles[0]!r} and {titles[1]!r} could both be the table",
            "Save each table as a file of its own.",
        )
    return titles


def _columns_by_header(path: Path, rows: Rows, top: int) -> dict[str, Sequence[str]]:
    header = [cell.strip() for cell in rows[top]]
    if header[0] != "#":
        header[0] = header[0].lstrip("# ")
    while header and not header[-1]:
        header.pop()
    named = Counter(own_name(cell) for cell in header if cell)
    if repeated := [name for name, count in named.items() if count > 1]:
        raise InputError(
            path,
            f"line {line_number(rows, top)} has the header {repeated[0]!r} twice",
            "Rename or remove one.",
        )
    only_ids = len(header) == 1 and canonical_column(header[0]) == "id"
    # In a single column of ids an empty line is a blank id, unless the whole file is double-spaced.
    columns = _columns(path, rows, top + 1, len(header), keep_blanks=only_ids and any(rows[top + 1 :: 2]))
    by_header = {}
    for number, (name, cells) in enumerate(zip(header, columns, strict=True), 1):
        if name and not re.fullmatch(r"Unnamed: \d+(\.\d+)?", name):
            by_header[name] = cells
        elif any(cells) and (by_header or not _is_index(cells)):
            by_header[f"column {number}"] = cells
    return by_header


def _is_index(cells: Sequence[str]) -> bool:
    """Row numbers repeat where frames were joined, but not as often as cameras or other labels do."""
    return all(map(str.isdecimal, cells)) and 3 * len(set(cells)) > len(cells)


def _columns_by_content(path: Path, rows: Rows) -> dict[str, Sequence[str]]:
    sample = {index: row for index, row in top_rows(rows).items() if not is_remark(row)}
    if len(sample) == 1 and len(line := next(iter(sample.values()))) > 1 and holds_numbers(line):
        # Labels saved 1 x N.
        return {"id": line[: extent(line)]}
    data = [index for index, row in sample.items() if is_data(row)]
    with_images = [index for index in data if any(map(is_image_name, sample[index]))]
    # Above rows of image names, a row without one is a title.
    start = with_images[0] if with_images and 2 * len(with_images) >= len(sample) else 0
    width = usual(extent(row) for i, row in sample.items() if i >= start)
    if start in sample and with_images:
        width = max(width, *(extent(sample[index]) for index in with_images))
    # In a list, a row without its id is just the name.
    if width > 1 and path.suffix.lower() in LIST_SUFFIXES and min(map(len, filter(None, rows))) == 1:
        rows = [row + [""] * (width - 1) if len(row) == 1 and is_image_name(row[0]) else row for row in rows]
    # CSV writers put "" on the line of a blank id.
    blank_ids = width == 1 and not with_images and [""] in rows
    columns = [cells for cells in _columns(path, rows, start, width, keep_blanks=blank_ids) if any(cells)]
    names = [cells for cells in columns if holds_names(cells)]
    others = [cells for cells in columns if all(cells is not name for name in names)]
    if len(columns) == 1 and not names:
        if holds_numbers(columns[0]):
            return {"id": columns[0]}
        if path.suffix.lower() in LIST_SUFFIXES:
            return {"image": columns[0]}
    if len(names) == 1 and (
        len(others) < 2 or (len(others) == 2 and names[0] is columns[0] and all(map(holds_numbers, others)))
    ):
        return dict(zip(("image", "id", "camera"), names + others, strict=False))
    # VehicleID lists name each image by seven digits.
    if len(columns) == 2 and {len(cell) for cell in columns[0]} == {7} and all(map(holds_numbers, columns)):
        return {"image": columns[0], "id": columns[1]}
    raise InputError(
        path, "it has no known header, and its cells do not show what each column is", _ADD_HEADER
    )


def _columns(path: Path, rows: Rows, start: int, width: int, keep_blanks: bool) -> list[Sequence[str]]:
    """The stripped cells from row `start` on, by column, without comments and empty rows."""
    end = len(rows)
    while end > start and not rows[end - 1]:
        end -= 1
    body = []
    for index, row in enumerate(islice(rows, start, end), start):
        if len(row) == width and row and row[0][:1] not in "# \t\xa0\ufeff":
            body.append(row)
        elif not any(map(str.strip, row)):
            if keep_blanks:
                body.append([""])
        elif _is_comment(row, width):
            continue
        elif len(row) >= width and not any(map(str.strip, row[width:])):
            body.append(row)
        else:
            raise InputError(
                path,
                f"line {line_number(rows, index)} does not have the table's {width} columns, but {len(row)}",
                "Give every row the same columns, and quote any cell that holds the separator.",
            )
    if body and start and _continues_header(body[0], rows[start - 1]):
        del body[0]
    if body and is_total(body[-1]) and sum(row[0] == body[-1][0] for row in body) == 1:
        del body[-1]
    if not body or not width:
        raise InputError(path, "it has no rows", "Write one row for each image.")
    return [[row[column].strip() for row in body] for column in range(width)]


def _is_comment(row: list[str], width: int) -> bool:
    """Whether a row is a remark, rather than one whose first cell is like `#12`."""
    first = row[0].strip()
    if not first.startswith("#"):
        return False
    if len(row) < width or any(row[width:]) or first[1:2] in ("", " ", "#"):
        return True
    return not (any(row[1:]) or first[1].isdecimal() or first == "#N/A" or is_image_name(first))


def _continues_header(row: list[str], header: list[str]) -> bool:
    """Whether a row only gives units, such as `(m)`, or repeats headers that are merged over two rows."""
    words = {cell for cell in header if not NUMBER.fullmatch(cell)}
    return len(row) > 1 and is_units([cell for cell in row if cell not in words])
