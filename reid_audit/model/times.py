"""Times as people write them, turned into seconds without consulting the machine's zone."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from enum import IntEnum

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.labels import means_no_value
from reid_audit.support.arrays import Bools, Floats, Ints, Texts


class TimeKind(IntEnum):
    BLANK = 0
    DATE = 1
    NAIVE = 2
    ZONED = 3
    EPOCH_SECONDS = 4
    EPOCH_MILLISECONDS = 5
    EPOCH_FINER = 6
    # Seconds on some clock, or a time of day with no date.
    ELAPSED = 7


@dataclass(frozen=True)
class Times:
    # Since the epoch; NaN for blanks. Times without a zone are read as if in UTC.
    seconds: Floats
    kind: Ints
    # Seconds east of UTC; NaN unless the kind is ZONED.
    offset: Floats

    def take(self, rows: Ints | Bools | slice) -> "Times":
        return Times(self.seconds[rows], self.kind[rows], self.offset[rows])


_Reading = tuple[float, TimeKind, float]

# The years 2000 to 2049, as spreadsheets count days.
SPREADSHEET_DAYS = range(36526, 54789)
_MAX_LENGTH = 80
_EPOCH_DAY = date(1970, 1, 1).toordinal()
# Besides the usual words: what pandas, cameras and databases write when the clock was never set.
_BLANKS = {"", "nat", "0000:00:00 00:00:00", "0000-00-00 00:00:00", "0000-00-00"}
# Upper bound, units per second, kind. Each epoch unit covers the years 1973 to 5138.
_UNITS = (
    (1e8, 1.0, TimeKind.ELAPSED),
    (1e11, 1.0, TimeKind.EPOCH_SECONDS),
    (1e14, 1e3, TimeKind.EPOCH_MILLISECONDS),
    (1e17, 1e6, TimeKind.EPOCH_FINER),
    (1e20, 1e9, TimeKind.EPOCH_FINER),
)
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|\.\d+)(?:e[+-]?\d{1,2})?")
_GROUPED_NUMBER = re.compile(r"\d{1,3}([,.' \xa0\u202f])\d{3}(?:(?:\1\d{3})+|(?=[.,]))(?!\1)(?:[.,]\d+)?")
_COMMA_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_ROUNDED_BY_EXCEL = re.compile(r"\d[.,]\d{1,5}e\+(?:09|1\d)")
_MANY_DECIMALS = re.compile(r"[.,]\d{5}")
_COMPACT = re.compile(
    r"((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))(?:([01]\d|2[0-3])([0-5]\d)(?:([0-5]\d)(\d{3})?)?)?"
)
_AFTER_CLOCK = (
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?P<utc>z\b|utc|gmt)?"
    r"(?:\s*(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?(?!\d)(?: utc| ?\[[\w/+-]+\])?)?"
)
_CLOCK = re.compile(
    r"(?<![\d:])(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?(?![\d:])"
    + _AFTER_CLOCK
)
# Without colons a clock can be told from a date only by following one.
_CLOCK_WITHOUT_COLONS = re.compile(
    r"(?P<date>\d{8}|\d+[-/._]\d+[-/._]\d+)[-_ t](?P<hour>\d\d)[-._]?(?P<minute>[0-5]\d)"
    r"(?:[-._]?(?P<second>[0-5]\d(?:[.,]\d+)?))?" + _AFTER_CLOCK
)
_DATE_FILLER = re.compile(
    r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b|(?<=\d)(?:st|nd|rd|th|t)\b|[-/.:,_年月日]"
)
_SETTING = (
    "Set `day-first = true` (or false) under [columns] in reid-audit.toml, or write dates as 2024-01-31."
)


def parse_times(cells: Texts, source: str, day_first: bool | None = None) -> Times:
    """Reads a column of times. The whole column decides whether the day or the month comes first."""
    written = cells.tolist()
    position = {cell: index for index, cell in enumerate(dict.fromkeys(written))}
    texts = {cell: cell.strip().lower() for cell in position}
    readings: dict[str, _Reading] = {}
    numbers: dict[str, str] = {}
    clocks: dict[str, tuple[str, re.Match[str] | None]] = {}
    for cell, text in texts.items():
        if len(text) > _MAX_LENGTH:
            raise _unreadable(source, cell)
        if text in _BLANKS or means_no_value(text):
            readings[cell] = (math.nan, TimeKind.BLANK, math.nan)
        elif _NUMBER.fullmatch(text):
            numbers[cell] = text
        elif grouped := _GROUPED_NUMBER.fullmatch(text):
            numbers[cell] = text.replace(grouped[1], "")
        else:
            clocks[cell] = _split_clock(text)

    for cell, compact in _compact_dates(numbers).items():
        clocks[cell] = _split_clock(compact)
        del numbers[cell]
    readings |= _read_numbers(numbers, source)
    days = _read_dates({day: cell for cell, (day, _) in reversed(clocks.items()) if day}, source, day_first)
    for cell, (day, clock) in clocks.items():
        try:
            readings[cell] = _read_clock(clock, days.get(day))
        except ValueError:
            raise _unreadable(source, cell) from None

    distinct = np.array([readings[cell] for cell in position], dtype=np.float64).reshape(-1, 3)
    times = Times(distinct[:, 0], distinct[:, 1].astype(np.int8), distinct[:, 2])
    return times.take(np.fromiter(map(position.__getitem__, written), np.intp, len(written)))


def _unreadable(source: str, cell: str) -> InputError:
    return InputError(
        source,
        f"{cell[:_MAX_LENGTH]!r} is not a time that can be read",
        "Write it as 2024-01-31 13:04:05, with any zone as an offset such as +01:00, or leave it blank.",
    )


def _compact_dates(numbers: dict[str, str]) -> dict[str, str]:
    """Spells out numbers such as 20240102 as dates, but only if all numbers of that length are dates."""
    digits = {cell: text.removesuffix(".0") for cell, text in numbers.items()}
    found = {cell: _COMPACT.fullmatch(text) for cell, text in digits.items()}
    counting = {len(digits[cell]) for cell, match in found.items() if not match}
    return {
        cell: match[1] + (f" {match[2]}:{match[3]}:{match[4] or '00'}.{match[5] or 0}" if match[2] else "")
        for cell, match in found.items()
        if match and len(match[0]) not in counting
    }


def _read_numbers(numbers: dict[str, str], source: str) -> dict[str, _Reading]:
    with_commas = [text for text in numbers.values() if "," in text]
    if with_commas and all(map(_COMMA_OR_THOUSANDS.fullmatch, with_commas)):
        raise InputError(
            source,
            f"the comma in the time {with_commas[0]!r} may mark decimals or thousands",
            "Write times with a decimal point and no thousands separator.",
        )
    if any(map(_MANY_DECIMALS.search, numbers.values())) and all(map(_is_serial_date, numbers.values())):
        raise InputError(
            source,
            f"the time {next(iter(numbers))!r} may be a spreadsheet's count of days, or seconds",
            "Format the column as dates, such as 2024-01-31 13:04:05, and save it again.",
        )
    readings = {}
    for cell, text in numbers.items():
        if "E" in cell and _ROUNDED_BY_EXCEL.fullmatch(text):
            raise InputError(
                source,
                f"the time {cell!r} has lost its last digits, as happens in a spreadsheet",
                "Export the column again with all its digits.",
            )
        value = float(text.replace(",", "."))
        for bound, per_second, kind in _UNITS:
            if abs(value) < bound:
                readings[cell] = (value / per_second, kind, math.nan)
                break
        else:
            raise _unreadable(source, cell)
    return readings


def _is_serial_date(text: str) -> bool:
    """Whether a number is a whole second of the years 2000 to 2049, counted in days as spreadsheets do."""
    days = float(text.replace(",", "."))
    last_digit = 10.0 ** -min(len(text) - len("45293."), 8)
    return int(days) in SPREADSHEET_DAYS and abs(days - round(days * 86400) / 86400) <= last_digit


def _split_clock(text: str) -> tuple[str, re.Match[str] | None]:
    """The text of the date, and the time of day if there is one."""
    if clock := _CLOCK.search(text):
        return f"{text[: clock.start()]} {text[clock.end() :]}".strip(), clock
    if clock := _CLOCK_WITHOUT_COLONS.fullmatch(text):
        return clock["date"], clock
    return text, None


def _read_clock(clock: re.Match[str] | None, day: int | None) -> _Reading:
    midnight = 86400.0 * (day or 0)
    if clock is None:
        return midnight, TimeKind.DATE, math.nan
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    seconds = 3600 * hour + 60 * int(clock["minute"]) + float((clock["second"] or "0").replace(",", "."))
    offset = 3600 * int(clock["hours"] or 0) + 60 * int(clock["minutes"] or 0)
    if clock["sign"] == "-":
        offset = -offset
    if day is None:
        return seconds - offset, TimeKind.ELAPSED, math.nan
    if seconds >= 86401:
        raise ValueError
    if clock["utc"] or clock["sign"]:
        return midnight + seconds - offset, TimeKind.ZONED, offset
    return midnight + seconds, TimeKind.NAIVE, math.nan


def _read_dates(cells_by_date: dict[str, str], source: str, day_first: bool | None) -> dict[str, int]:
    """Days since the epoch for each date. The cell that a date came from is for messages."""
    choices = {}
    for text, cell in cells_by_date.items():
        choices[text] = _day_first_and_month_first(text)
        if choices[text] == (None, None):
            raise _unreadable(source, cell)
        if day_first is None and re.match(r"\d\d-\d\d-\d\d(?!\d)", text):
            raise InputError(source, f"the year in {cell!r} may come first or last", _SETTING)

    def first_cell(texts: Iterable[str]) -> str | None:
        return next((cells_by_date[text] for text in texts), None)

    needs_day = first_cell(text for text, days in choices.items() if days[1] is None)
    needs_month = first_cell(text for text, days in choices.items() if days[0] is None)
    if needs_day and needs_month:
        raise InputError(
            source,
            f"{needs_day!r} has the day first but {needs_month!r} has the month first",
            "Write all dates one way, best as 2024-01-31.",
        )
    if day_first is None:
        unsettled = first_cell(text for text, days in choices.items() if days[0] != days[1])
        if unsettled and not (needs_day or needs_month):
            raise InputError(source, f"{unsettled!r} may have the day or the month first", _SETTING)
        day_first = not needs_month
    if contrary := needs_month if day_first else needs_day:
        raise InputError(source, f"{contrary!r} contradicts `day-first = {str(day_first).lower()}`", _SETTING)
    return {text: day for text, days in choices.items() if (day := days[0 if day_first else 1]) is not None}


def _day_first_and_month_first(text: str) -> tuple[int | None, int | None]:
    """The day number if the day comes first, and if the month does. Each is None if there is no such date."""
    plain = _DATE_FILLER.sub(" ", text.replace("_", " ")).strip()
    parts = re.findall(r"\d+|[^\d\s]+", plain)
    if len(parts) == 1 and len(plain) == 8:
        parts = [plain[:4], plain[4:6], plain[6:]]
    if len(parts) != 3:
        return None, None
    first, second, third = parts
    if len(first) == 4 and first.isdecimal():
        day = _day_number(first, second, third)
    elif not first.isdecimal():
        day = _day_number(third, first, second)
    elif not second.isdecimal():
        day = _day_number(third, second, first)
    else:
        return _day_number(third, second, first), _day_number(third, first, second)
    return day, day


def _day_number(year: str, month: str, day: str) -> int | None:
    named = [number for number, name in enumerate(_MONTHS, 1) if len(month) >= 3 and name.startswith(month)]
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year
    try:
        found = date(int(year), named[0] if named else int(month), int(day))
    except (ValueError, OverflowError):
        return None
    return found.toordinal() - _EPOCH_DAY if len(year) == 4 else None
