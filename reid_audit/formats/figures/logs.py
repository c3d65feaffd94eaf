"""The results that a training or test log reports."""

import csv
import re
from dataclasses import replace
from decimal import Decimal
from itertools import takewhile
from pathlib import Path

from reid_audit.formats.figures.log_data_sets import with_data_sets
from reid_audit.formats.figures.log_epochs import EpochCounter, trial_in
from reid_audit.formats.figures.log_formats import (
    AVERAGE,
    CONFIG_HINTS,
    DATA_SET_HEADINGS,
    PLAIN,
    RESULT_HINTS,
    RUN_HINTS,
    VARIANTS_ABOVE,
    VARIANTS_WITHIN,
    LogFormat,
    format_of,
    phrases,
)
from reid_audit.formats.figures.log_lines import CONTEXT, Printed, cued_lines, is_about_training, line_results
from reid_audit.formats.figures.log_tables import table_rows, with_recall_tables_as_lines
from reid_audit.formats.text import codec_name, read_bytes
from reid_audit.metrics.definitions import rank_of
from reid_audit.metrics.spellings import read_name
from reid_audit.model.claim import Claim

MAX_RESULTS = 1000
_NEARBY_LINES = 3

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_PLAIN_SIGNS = {"\N{FULLWIDTH COLON}": ":", "│": "|", "┃": "|"}
# As in "TPR @ FPR = 1%" or "TAR (FAR=1e-3)".
_SPACED_RATE = re.compile(r"(?<=R)(?: ?@ ?| at | ?\()(F[AP]R) ?= ?([\d.eE%-]{1,9})\)?")
_ASIDE_HEADING = re.compile(r"(?i)\b(?:best|std)(?: results?| scores?| so far| performance)*:\s*\Z")
_LEADING_METRIC = re.compile(r"(?<![\w/-])(mAP|Rank-1|\w{2,4}@F[AP]R=[\d.e%-]{1,9}+)(?![\w@])\W{1,12}\d")
# A figure in percent, under a name in another script than the Latin one.
_OTHER_SCRIPT = re.compile(r"([^\W\x00-\u024f]{2,20}) ?[:=] ?\d{1,2}[.,]\d+ ?%")
_BETWEEN_FIGURES = re.compile(r"(?:[-=*\s]|.*CMC (?:curve|Scores).*\n|.*Warning: .*\n(?: .*\n)?)*+")


def read_log(path: Path, encoding: str | None = None) -> Claim | None:
    """The last result in a log, with those before it as `earlier`; None if it holds no result."""
    numbered = _plain_text(path, encoding)
    # A progress bar's carriage returns separate lines, but do not count in line numbers.
    text = numbered.replace("\r", "\n")
    claims: list[Claim] = []
    epochs = EpochCounter()
    line, counted, previous_end, last_start = 1, 0, 0, 0
    for result in with_data_sets(text, _results(text)[-MAX_RESULTS:]):
        line += numbered.count("\n", counted, result.start)
        counted = result.start
        if claim := _claim(text, result, previous_end, f"{path.name}, line {line}", epochs):
            claims.append(claim)
            last_start = result.start
        elif claims and text.count("\n", previous_end, result.start) <= _NEARBY_LINES:
            names = [f"{result.label} {metric}".strip() for metric in result.figures]
            claims[-1] = replace(claims[-1], unread=(*claims[-1].unread, *names))
        previous_end = result.end
    if not claims:
        return None
    settings = phrases(CONFIG_HINTS, text[:last_start])
    *others, last = (
        replace(claims[at], earlier=tuple(claims[:at]), hints=claims[at].hints + settings)
        for at in _last_of_each_label(claims)
    )
    return replace(last, alternatives=tuple(others))


def _plain_text(path: Path, encoding: str | None) -> str:
    # NUL bytes pad a log that was being written when its machine stopped.
    text = read_bytes(path).decode(codec_name(encoding), errors="replace").replace("\0", "")
    for sign, plain in _PLAIN_SIGNS.items():
        text = text.replace(sign, plain)
    if "\x1b" in text or "\r" in text:
        text = _COLOUR.sub("", text).replace("\r\n", "\n")
    if "FAR" in text or "FPR" in text:
        text = _SPACED_RATE.sub(r"@\1=\2", text)
    if path.suffix.lower() in (".csv", ".tsv"):
        lines = [line[: csv.field_size_limit()] for line in text.replace("\r", "\n").split("\n")]
        delimiter = next((each for each in "\t;" if each in text), ",")
        text = "".join(f"|{'|'.join(next(csv.reader([line], delimiter=delimiter)))}|\n" for line in lines)
    return with_recall_tables_as_lines(text)


def _last_of_each_label(claims: list[Claim]) -> list[int]:
    """The positions of the last result and, if it names a data set, of the other data sets' last results."""
    labelled = list(takewhile(lambda at: claims[at].label, reversed(range(len(claims)))))
    last = {claims[at].label: at for at in reversed(labelled)}
    return sorted(last.values()) or [len(claims) - 1]


def _claim(text: str, result: Printed, previous_end: int, place: str, epochs: EpochCounter) -> Claim | None:
    lines = result.lines(text)
    above = text[max(0, result.start - CONTEXT) : result.start]
    since_previous = text[max(previous_end, result.start - CONTEXT) : result.start]
    known = format_of(lines)
    figures = result.figures
    # A lone `top5` is mostly a classifier's.
    if not figures or (known is PLAIN and len(figures) == 1 and (rank_of(next(iter(figures))) or 1) > 1):
        return None
    if known.percent:
        figures = {metric: _as_percent(value, metric, known) for metric, value in figures.items()}
    label = result.label
    # The heading of the cross-modal averages stands above two results.
    headings = phrases(VARIANTS_ABOVE, above if "POOL:" in lines else since_previous)
    variant = [known.name, label, *phrases(VARIANTS_WITHIN, lines), *headings]
    claim = Claim.of(figures.items(), f"{place} ({', '.join(filter(None, variant))})", result.unread)
    hints = phrases(RUN_HINTS, since_previous) + (("re-ranking",) if "re-ranked" in variant else ())
    up_to_here = f"{since_previous}{text[result.start : result.end]} {result.step}"
    series = epochs.series_of(up_to_here, ", ".join([*variant, *figures]))
    names = [*(name for name in variant[2:] if name != AVERAGE), "re-ranked" if "re-ranking" in hints else ""]
    hints += phrases(RESULT_HINTS, lines)
    return replace(
        claim, hints=hints, label=label, series=series, variant=names[0], trial=trial_in(up_to_here)
    )


def _as_percent(value: str, metric: str, known: LogFormat) -> str:
    if metric.startswith(known.fractions) and "%" not in value:
        return f"{Decimal(value.replace(',', '.')).scaleb(2):f}%"
    return value.rstrip("%") + "%"


def _results(text: str) -> list[Printed]:
    # From the end, so that a huge log costs no more than its last results.
    pieces: list[Printed] = []
    sure = 0
    for start, end in reversed(cued_lines(text)):
        found = list(table_rows(text, start, end)) or line_results(text, start, end)
        pieces += reversed(found)
        sure += sum(not piece.is_doubtful for piece in found)
        if sure > 20 * MAX_RESULTS:
            break
    blocks: list[Printed] = []
    for piece in reversed(pieces):
        if blocks and _is_next_line(text, blocks[-1], piece):
            _extend(blocks[-1], piece)
        else:
            blocks.append(piece)
    results: list[Printed] = []
    for block in blocks:
        if block.is_doubtful or _ASIDE_HEADING.search(text[max(0, block.start - 60) : block.start]):
            continue
        if results and _is_the_rest(text, results[-1], block):
            _extend(results[-1], block)
        else:
            results.append(block)
    if results and _is_cut_short(text, results[-2:]):
        results[-1].unread.append(f"{results[-1].figures.popitem()[0]} (cut short)")
    if len(results) > 1 and not results[-2].figures.keys() & results[-1].figures.keys():
        # These may belong to the last result, so it cannot pass without them.
        results[-1].unread += [f"{metric} (further up)" for metric in results[-2].figures]
    if results:
        results[-1].unread += _passed_over(text, results[-1], results[-2].end if results[1:] else 0)
    return results


def _passed_over(text: str, result: Printed, previous_end: int) -> list[str]:
    """Figures in and around the result that are written in no known way. It cannot pass without them."""
    above = text[max(previous_end, result.start - CONTEXT) : result.start].split("\n")[-_NEARBY_LINES - 1 :]
    below = text[result.end : result.end + CONTEXT].split("\n")[: _NEARBY_LINES + 1]
    lines = [*above, *text[result.start : min(result.end, result.start + CONTEXT)].split("\n"), *below]
    near = "\n".join(line for line in lines if not is_about_training(line))
    known = {read_name(name).metric for name in (*result.figures, *result.unread)}
    names = [name for name in _LEADING_METRIC.findall(near) if read_name(name).metric not in known]
    return names + _OTHER_SCRIPT.findall(near)


def _extend(result: Printed, piece: Printed) -> None:
    if not result.figures:
        result.start, result.label, result.heading = piece.start, piece.label, piece.heading
    result.figures |= piece.figures
    result.unread += piece.unread
    result.end = piece.end
    result.is_doubtful &= piece.is_doubtful


def _is_cut_short(text: str, last_results: list[Printed]) -> bool:
    """Whether the file ends inside a figure, to judge by how this result and the one before are printed."""
    value = next(reversed(last_results[-1].figures.values()))
    if last_results[-1].end < len(text) or not text.endswith((value, f"{value}.")):
        return False
    endings = [format_of(result.lines(text)).ending for result in reversed(last_results)]
    if any("%" in figure for result in last_results for figure in result.figures.values()):
        endings.append("%")
    return not re.search(next(filter(None, endings), "") + "$", value)


def _is_next_line(text: str, result: Printed, piece: Printed) -> bool:
    """Whether `piece` is the next line of `result`, and not the start of another evaluation."""
    if not 0 < piece.start - result.end < CONTEXT:
        return False
    # A figure that is not understood belongs to the result above it, or else to the one right below it.
    if not piece.figures:
        return text.count("\n", result.end, piece.start) <= _NEARBY_LINES
    if not _BETWEEN_FIGURES.fullmatch(text, result.end, piece.start):
        return False
    if not result.figures:
        return True
    if piece.heading is not None or result.heading is not None or piece.label not in ("", result.label):
        return False
    if result.figures.keys() & piece.figures.keys():
        # A logger with two handlers prints each line twice.
        return list(piece.figures.items()) == list(result.figures.items())[-1:]
    ranks = [rank for metric in result.figures if (rank := rank_of(metric))]
    new_ranks = [rank for metric in piece.figures if (rank := rank_of(metric))]
    if new_ranks:
        return min(new_ranks) > max(ranks) if ranks else min(new_ranks) == 1
    return not _opens_next_result(text, result, piece)


def _is_the_rest(text: str, result: Printed, block: Printed) -> bool:
    """Whether `block` completes `result`, though other lines stand between them."""
    between = text[result.end : min(block.start, result.end + CONTEXT)]
    return (
        0 < block.start - result.end < CONTEXT
        and block.label == result.label
        and not result.figures.keys() & block.figures.keys()
        and not phrases(DATA_SET_HEADINGS + VARIANTS_ABOVE, between)
        and not _opens_next_result(text, result, block)
    )


def _opens_next_result(text: str, result: Printed, piece: Printed) -> bool:
    """The toolboxes print mAP above the ranks, so below them it belongs to the next result."""
    if "mAP" not in piece.figures or not any(map(rank_of, result.figures)):
        return False
    return "rank-1" not in result.figures or format_of(result.lines(text)) is not PLAIN
