"""The results that a training or test log reports."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from reid_audit.formats.figures.log_formats import (
    CONFIG_HINTS,
    PLAIN,
    RESULT_HINTS,
    RUN_HINTS,
    VARIANTS_ABOVE,
    VARIANTS_WITHIN,
    format_of,
    phrases,
)
from reid_audit.formats.text import read_bytes
from reid_audit.metrics.definitions import metric_name, rank_of
from reid_audit.model.claim import Claim

MAX_RESULTS = 1000
_MAX_LINE = 10_000
# How far above a result its heading and its hints may stand, in characters.
_CONTEXT = 3000

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
# Each starts with fixed text, which `re` finds many times faster than it tries alternatives.
_THEN_VALUE = rb"(?:[\"'* \t]{0,30}[:=|(]|[ \t]{1,30}\d{1,3}[.,%]| acc)"
_CUES = [
    *(re.compile(word + _THEN_VALUE) for word in (b"map", b"minp", b"mean ap")),
    *(
        re.compile(word + rb"[-@_ ]{0,2}\d{1,4}" + _THEN_VALUE)
        for word in (b"rank", b"top", b"recall", b"cmc", b"r@", b"map@")
    ),
]
_LOWER_CASE = bytes.maketrans(bytes(range(65, 91)), bytes(range(97, 123)))
_VALUE = r"\d{1,3}(?:[.,]\d{1,30})?(?:e-\d\d)?(?: ?%)?"
_FIGURE = re.compile(
    r"(?<![a-z0-9])(?P<name>map@\d{1,4}|map|minp|mean ap|(?:rank|top|recall|cmc|r)[-@_ ]{0,2}\d{1,4})"
    r"(?: accuracy| acc| precision)?(?P<percent> ?\(%\))?(?:[\"'* \t]{0,30}[:=][\"'* \t]{0,30}|[ \t]{1,30})"
    rf"(?:(?:tensor|array|np\.float\d\d)\()?(?P<value>(?>{_VALUE}))"
    # Not part of a longer word, of "88.3/71.2", or of a duration or a size.
    r"(?![\w]|\.\w| ?/ ?\d| (?:m?s|sec|[gm]i?b)\b)",
    re.IGNORECASE | re.ASCII,
)
# "best" in a path, such as model_best.pth, says nothing about the figures.
_BEST = re.compile(r"(?i)(?<![a-z])(?:best(?![\w-]{0,30}[./\\][a-z])|(?:max|highest)[ _](?:map|rank.?\d))")
_BEST_IN_BRACKETS = re.compile(r"(?i)[(\[]best\b[^()\[\]]{0,80}[)\]]")
_BEST_HEADING = re.compile(r"(?i)\bbest(?: results?| scores?| so far| performance)*:\s*\Z")
_TRAINING = re.compile(r"loss|\bacc\b ?[:=]|\blr\b")
_ON_TRAINING_SET = re.compile(r"(?i)\btrain(?:ing)?[ _/](?:map|minp|rank|top).*?(?=\b(?:e?val|test)|$)")
_ARGUMENTS = re.compile(r"Namespace\(|EXPECTED_RESULTS")
_BETWEEN_FIGURES = re.compile(r"(?:[-=*\s]|.*CMC (?:curve|Scores).*\n|.*Warning: .*\n(?: .*\n)?)*+")
# gsv-cities prints a boxed table: a row of ranks over a row of recalls.
_RECALL_TABLE = re.compile(
    r"\| {1,20}K {1,20}\|([\d |]{1,500})\n[^\n]{0,500}\n\| Recall@K \|([\d. |]{1,500})"
)
_COLUMN_ROW = re.compile(r"\s*(top-\d{1,4})((?:\s+[\d.]+%?)+)\s*")


@dataclass
class _Result:
    """Figures as printed, and the span of the lines that hold them."""

    start: int
    end: int
    figures: dict[str, str] = field(default_factory=dict)
    # The dataset that a table row or a key names.
    label: str = ""
    # Where the lines that show the format begin, if above the figures.
    heading: int | None = None

    def lines(self, text: str) -> str:
        first = self.start if self.heading is None else self.heading
        return text[first : min(self.end, first + _MAX_LINE)]


def read_log(path: Path) -> Claim | None:
    """The last result in a log, with those before it as `earlier`; None if it holds no result."""
    # NUL bytes pad a log that was being written when its machine stopped.
    raw = read_bytes(path).replace(b"\0", b"").decode("utf-8-sig", errors="replace")
    raw = raw.replace("\N{FULLWIDTH COLON}", ":")
    numbered = _COLOUR.sub("", raw).replace("\r\n", "\n") if "\x1b" in raw or "\r" in raw else raw
    if "Recall@K" in numbered:
        numbered = _RECALL_TABLE.sub(_as_one_line, numbered)
    # A progress bar's carriage returns separate lines, but do not count in line numbers.
    text = numbered.replace("\r", "\n")
    claims: list[Claim] = []
    line, counted, previous_end, last_start = 1, 0, 0, 0
    for result in _results(text)[-MAX_RESULTS:]:
        line += numbered.count("\n", counted, result.start)
        counted = result.start
        if claim := _claim(text, result, previous_end, f"{path.name}, line {line}"):
            claims.append(claim)
            last_start = result.start
        previous_end = result.end
    if not claims:
        return None
    hints = claims[-1].hints + phrases(CONFIG_HINTS, text[:last_start])
    return replace(claims[-1], earlier=tuple(claims[:-1]), hints=hints)


def _as_one_line(table: re.Match[str]) -> str:
    """On as many lines as before, so that line numbers hold."""
    cells = zip(*(row.replace("|", " ").split() for row in table.groups()), strict=False)
    return "\n\nRecall@K table " + ", ".join(f"R@{rank}: {recall}" for rank, recall in cells)


def _claim(text: str, result: _Result, previous_end: int, place: str) -> Claim | None:
    lines = result.lines(text)
    above = text[max(0, result.start - _CONTEXT) : result.start]
    since_previous = text[max(previous_end, result.start - _CONTEXT) : result.start]
    known = format_of(lines)
    figures = result.figures
    if not figures or _BEST_HEADING.search(since_previous[-60:]):
        return None
    if known is PLAIN and not ("mAP" in figures or "rank-1" in figures):
        return None
    if known.percent:
        figures = {metric: value.rstrip("%") + "%" for metric, value in figures.items()}
    # The heading of the cross-modal averages stands above two results.
    headings = phrases(VARIANTS_ABOVE, above if "POOL:" in lines else since_previous)
    variant = [known.name, result.label, *phrases(VARIANTS_WITHIN, lines), *headings]
    claim = Claim.parse(figures, f"{place} ({', '.join(filter(None, variant))})")
    hints = phrases(RUN_HINTS, since_previous) + (("re-ranking",) if "re-ranked" in variant else ())
    return replace(claim, hints=hints + phrases(RESULT_HINTS, lines))


def _results(text: str) -> list[_Result]:
    # From the end, so that a huge log costs no more than its last results.
    pieces: list[_Result] = []
    for start, end in reversed(_cued_lines(text)):
        pieces += reversed(list(_table_rows(text, start, end)) or _line_results(text, start, end))
        if len(pieces) > 20 * MAX_RESULTS:
            break
    results: list[_Result] = []
    for piece in reversed(pieces):
        if results and _continues(text, results[-1], piece):
            results[-1].figures |= piece.figures
            results[-1].end = piece.end
        else:
            results.append(piece)
    if results and _is_cut_short(text, results[-2:]):
        results[-1].figures.popitem()
    return results


def _is_cut_short(text: str, last_results: list[_Result]) -> bool:
    """Whether the file ends inside a figure, to judge by how this result and the one before are printed."""
    value = next(reversed(last_results[-1].figures.values()))
    if last_results[-1].end < len(text) or not text.endswith((value, f"{value}.")):
        return False
    endings = [format_of(result.lines(text)).ending for result in reversed(last_results)]
    if any("%" in figure for result in last_results for figure in result.figures.values()):
        endings.append("%")
    return not re.search(next(filter(None, endings), "") + "$", value)


def _cued_lines(text: str) -> list[tuple[int, int]]:
    """The spans of the lines that may hold a figure. Of a very long line, only the end."""
    # One byte for each character, so that positions carry over.
    lower = text.encode("ascii", errors="replace").translate(_LOWER_CASE)
    spans = set()
    for cue in _CUES:
        end = 0
        while found := cue.search(lower, end):
            end = lower.find(b"\n", found.end())
            end = len(lower) if end < 0 else end
            earliest = max(0, end - _MAX_LINE)
            start = lower.rfind(b"\n", earliest, end) + 1 or earliest
            # Most of a long log is training progress, which is quicker dropped here than parsed.
            if b"loss" not in (line := lower[start:end]) or b"map" in line:
                spans.add((start, end))
    return sorted(spans)


def _line_results(text: str, start: int, end: int) -> list[_Result]:
    """The figures on one line. A metric that comes again begins another result."""
    line = text[start:end]
    lower = line.lower()
    # A line of training progress is a result only if it carries a whole evaluation.
    needed = 2 if _TRAINING.search(lower) else 1
    if (needed > 1 and "map" not in lower) or _ARGUMENTS.search(line):
        return []
    line = _ON_TRAINING_SET.sub("", _BEST_IN_BRACKETS.sub("", line))
    if best := _BEST.search(line):
        line, needed = line[: best.start()], 2
    if row := _COLUMN_ROW.fullmatch(line):
        line = f"{row[1]}: {_market_column(text, start, row[2].split())}"
    results = [_Result(start, end)]
    for found in _FIGURE.finditer(line):
        metric = metric_name(found["name"])
        value = found["value"] + ("%" if found["percent"] and "%" not in found["value"] else "")
        # Whole numbers after "rank 1" or "map" are mostly process numbers and settings.
        if metric is None or (value.isdecimal() and "mAP" not in line):
            continue
        if metric in results[-1].figures:
            results.append(_Result(start, end))
        results[-1].figures[metric] = value
        if key := re.search(r'"([^"/]{1,60})/$', line[max(0, found.start() - 62) : found.start()]):
            results[-1].label = key[1]
    return [result for result in results if len(result.figures) >= needed]


def _market_column(text: str, start: int, values: list[str]) -> str:
    """open-reid prints three kinds of CMC side by side; `market1501` is the usual one."""
    _, found, below = text[max(0, start - _CONTEXT) : start].rpartition("CMC Scores")
    names = below.partition("\n")[0].strip(": ").split() if found else []
    if "market1501" in names and len(values) == len(names):
        return values[names.index("market1501")]
    return values[0] if len(values) == 1 and not names else ""


def _table_rows(text: str, start: int, end: int) -> Iterator[_Result]:
    """A result for each row, if this line is the header of a table drawn with bars."""
    if text.count("|", start, end) < 2:
        return
    metrics = [metric_name(cell.replace("(%)", "")) for cell in text[start:end].split("|")]
    heading = start
    while any(metrics) and end < len(text):
        start = end + 1
        line = text[start : start + _MAX_LINE].partition("\n")[0]
        end = start + len(line)
        cells = [cell.strip() for cell in line.split("|")]
        if line and not line.strip("|:+-= "):
            continue
        if len(cells) != len(metrics) or any(map(metric_name, cells)):
            return
        pairs = list(zip(metrics, cells, strict=True))
        figures = {metric: cell for metric, cell in pairs if metric and re.fullmatch(_VALUE, cell)}
        if figures:
            label = next((cell for metric, cell in pairs[1:2] if not metric), "")
            yield _Result(start, end, figures, label[:60], heading)


def _continues(text: str, result: _Result, piece: _Result) -> bool:
    """Whether `piece` is the next line of `result`, and not the start of another evaluation."""
    if piece.heading is not None or result.heading is not None or piece.label != result.label:
        return False
    if not 0 < piece.start - result.end < _CONTEXT:
        return False
    if not _BETWEEN_FIGURES.fullmatch(text, result.end, piece.start):
        return False
    if result.figures.keys() & piece.figures.keys():
        # A logger with two handlers prints each line twice.
        return list(piece.figures.items()) == list(result.figures.items())[-1:]
    ranks = [rank for metric in result.figures if (rank := rank_of(metric))]
    new_ranks = [rank for metric in piece.figures if (rank := rank_of(metric))]
    if new_ranks:
        return min(new_ranks) > max(ranks) if ranks else min(new_ranks) == 1
    if all(name.startswith("map@") for name in piece.figures):
        # The MSLS toolbox prints each map@K below its recall.
        return True
    # The toolboxes print mAP above the ranks, so below them it opens the next result.
    return not ranks or (1 in ranks and format_of(result.lines(text)) is PLAIN)
