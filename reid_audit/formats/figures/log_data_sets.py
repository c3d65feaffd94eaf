"""Which data set each result of a log is about."""

import re
from dataclasses import replace

from reid_audit.catalog.benchmarks import known_name
from reid_audit.formats.figures.log_formats import DATA_SET_HEADINGS, phrases
from reid_audit.formats.figures.log_lines import CONTEXT, Printed

_HEADING_LINES = 3
# A name that stands alone, and is no part of a path.
_NAME = r"(?<![\w/\\.-])[A-Za-z][\w-]{1,40}(?![\w/\\-]|\.\w)"
_INTRODUCED = re.compile(
    rf"(?i)\b(?:(?:evaluat\w+|test\w*|results?|performances?) on (?:the )?|data ?set ?[:=] ?)({_NAME})"
)
_ABOUT_THE_MODEL = re.compile(r"(?i)trained|training on|weights|checkpoint|load|resum|sav(?:e|ing)")
_NO_DATA_SET = re.compile(
    r"(?i)(?:the|a|an|all|e?val\w*|test\w*|train\w*|dev|epoch|iter\w*|step|trial|split|fold|seed|checkpoint|"
    r"ckpt|model|best|last|final|ema|[cg]pus?|cuda|device|rank|query|queries|gallery)(?![a-z]).*"
)


def with_data_sets(text: str, results: list[Printed]) -> list[Printed]:
    """Labels the results that a heading names.

    A toolbox's own heading always counts. Any other counts only where the log has them for two data sets.
    """
    labelled, headings, previous_end = [], [], 0
    for result in results:
        start = max(previous_end, result.start - CONTEXT)
        known = phrases(DATA_SET_HEADINGS, text[start : result.start])
        labelled.append(replace(result, label=result.label or next(iter(known), "")))
        above = [line for line in text[start : result.start].split("\n") if re.search("[A-Za-z]", line)]
        first_line = text[result.start : min(result.end, result.start + CONTEXT)].partition("\n")[0]
        names = map(_data_set_in, [first_line, *above[: -_HEADING_LINES - 1 : -1]])
        headings.append("" if labelled[-1].label else next(filter(None, names), ""))
        previous_end = result.end
    if len({known_name(name) or name.lower() for name in set(headings) if name}) > 1:
        current = ""
        for result, heading in zip(labelled, headings, strict=True):
            # A further variant of a result has no heading of its own.
            current = heading or current
            result.label = result.label or current
    return labelled


def _data_set_in(line: str) -> str:
    names: list[str] = [name for name in _INTRODUCED.findall(line) if not _NO_DATA_SET.fullmatch(name)]
    if not names and not _ABOUT_THE_MODEL.search(line):
        names = list(filter(known_name, re.findall(_NAME, line)))
    # In "Market1501 -> MSMT17", the last is tested.
    return names[-1] if names else ""
