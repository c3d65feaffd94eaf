"""The figures on one line of a log."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from reid_audit.metrics.spellings import KNOWN_WORDS, METRIC_WORDS, read_name
from reid_audit.model.claim import group_figures

MAX_LINE = 10_000
# How far above a result its heading and its hints may stand, in characters.
CONTEXT = 3000
VALUE = r"(?:\d{1,3}(?:[.,]\d{1,30})?|\.\d{1,30})(?:[eE][-+]\d\d?)?(?: ?%)?"

# After a metric's first word: the rest of its name, and then a value or the next cell of a table.
_THEN_VALUE = (
    rb"(?:[-_@%.=/\d][-_@%.=/\w]{0,30})?(?: ?@? ?\d{1,4})?(?: [a-z%][-a-z@\d]{0,20}){0,3}"
    rb"(?:[\"'*) \t]{0,30}[:=|(]|[ \t]{1,30}\d{1,3}[.,%]|  |\t)"
)
# Each starts with fixed text, which `re` finds many times faster than it tries alternatives.
_CUES = [
    re.compile(b"%s(?<![a-z]%s)%s" % (word, word, _THEN_VALUE))
    for word in map(str.encode, dict.fromkeys([*KNOWN_WORDS, *METRIC_WORDS, "r@", "r1", "r5", "f1"]))
]
_RESULT_WORD = re.compile(rb"map|r(?:ank|@|ecall)")
_CHUNK = 2**20
_VALUE_AFTER_NAME = re.compile(
    r"(?:(?P<sign>[:=|])[\"'* \t]{0,30}|(?<=\S)[ \t]{1,30})"
    rf"(?:(?:tensor|array|np\.float\d\d)\()?(?:(?P<value>(?>{VALUE}))|nan|inf|n/a|none|\[ ?\d{{1,3}}\.\d+)"
    # Not part of a longer word or name, of "88.3/71.2", or of a duration or a size.
    r"(?![\w:]|\.\w| ?/ ?\d| (?:m?s|sec|[gm]i?b|images|queries)\b)",
    re.IGNORECASE | re.ASCII,
)
_NAME_START = re.compile(r".*(?:[,;:|{\t]|  )", re.DOTALL)
_LONGEST_NAME = 80
# "best" in a path, such as model_best.pth, says nothing about the figures.
_BEST = re.compile(
    r"(?i)(?<![a-z])(?:best(?![\w-]{0,30}[./\\][a-z])|(?:max|highest)[ _](?:map|rank.?\d)|^\W*std\b)"
)
_BEST_IN_BRACKETS = re.compile(r"(?i)[(\[]best\b[^()\[\]]{0,80}[)\]]")
_TRAINING = re.compile(r"loss|(?<!\d[ _-])\bacc\b ?[:=]|\blr\b")
_EVALUATING = re.compile(r"(?<![a-z])(?:e?val|test)")
_ON_TRAINING_SET = re.compile(
    r"(?i)\btrain(?:ing)?[ _/](?:map|minp|rank|top|recall|r@).*?(?=\b(?:e?val|test)|$)"
)
_ARGUMENTS = re.compile(r"Namespace\(|EXPECTED_RESULTS")
_COLUMN_ROW = re.compile(r"\s*(top-\d{1,4})((?:\s+[\d.]+%?)+)\s*")
# Patch-NetVLAD puts its stage inside the name, as in "Recall NetVLAD@5".
_STAGE_IN_NAME = re.compile(r"\bRecall (\w{1,30})@(?=\d)")
# Several names, and then as many values: "mAP/Rank-1: 71.2/88.3" or "R@1/5/10: 81.2/89.3/91.4".
_SLASHED = re.compile(
    rf"(?<![\w@/-])([\w@-]{{1,20}}(?: ?/ ?[\w@-]{{1,20}}){{1,9}}) ?[:=] ?({VALUE}(?: ?/ ?{VALUE}){{1,9}})"
)


@dataclass
class Printed:
    """Figures as printed, and the span of the lines that hold them."""

    start: int
    end: int
    figures: dict[str, str] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)
    # The data set that a table row or a key names.
    label: str = ""
    # Where the lines that show the format begin, if above the figures.
    heading: int | None = None
    # It may continue a result, but is none on its own.
    is_doubtful: bool = False
    # A table row's cells that count the run's steps, under their headers, as in "trial 2 epoch 30".
    step: str = ""

    def lines(self, text: str) -> str:
        first = self.start if self.heading is None else self.heading
        return text[first : min(self.end, first + MAX_LINE)]


def cued_lines(text: str) -> list[tuple[int, int]]:
    """The spans of the lines that may hold a figure. Of a very long line, only the end."""
    spans, start = set(), 0
    while start < len(text):
        end = text.find("\n", start + _CHUNK) + 1 or len(text)
        # One byte for each character, so that positions carry over.
        lines = text[start:end].encode("ascii", errors="replace").lower().split(b"\n")
        ends = list(accumulate((len(line) + 1 for line in lines), initial=start - 1))[1:]
        # Most of a long log is training progress, which is quicker dropped here than searched.
        kept = [at for at, line in enumerate(lines) if line.find(b"loss") < 0 or _RESULT_WORD.search(line)]
        tails = [lines[at][-MAX_LINE:] for at in kept]
        searched, limits = b"\n".join(tails), list(accumulate(len(tail) + 1 for tail in tails))
        for cue in _CUES:
            position = 0
            while found := cue.search(searched, position):
                at = bisect(limits, found.start())
                spans.add((ends[kept[at]] - len(tails[at]), ends[kept[at]]))
                position = limits[at]
        start = end
    return sorted(spans)


def line_results(text: str, start: int, end: int) -> list[Printed]:
    """The figures on one line. A name that comes again begins another result."""
    line = text[start:end]
    lower = line.lower()
    # A line of training progress is a result only if it carries a whole evaluation.
    is_progress = bool(_TRAINING.search(lower))
    says_evaluation = is_progress and bool(_EVALUATING.search(lower))
    if (is_progress and "map" not in lower and not says_evaluation) or _ARGUMENTS.search(line):
        return []
    needed = 2 if is_progress and not says_evaluation else 1
    line = _ON_TRAINING_SET.sub("", _BEST_IN_BRACKETS.sub("", line))
    if best := _BEST.search(line):
        line, needed = line[: best.start()], 2
    if row := _COLUMN_ROW.fullmatch(line):
        line = f"{row[1]}: {_market_column(text, start, row[2].split())}"
    if "/" in line:
        line = _SLASHED.sub(_one_by_one, line)
    runs: list[list[tuple[str, str]]] = [[]]
    for name, value in _named_values(_STAGE_IN_NAME.sub(r"\1/recall@", line)):
        spelling = read_name(name)
        if not spelling.metric and (is_progress or "train" in lower):
            continue
        if spelling.metric and any(read_name(other) == spelling for other, _ in runs[-1]):
            runs.append([])
        runs[-1].append((name, value))
    results = [result for run in runs for result in printed_results(run, start, end)]
    for result in results:
        # Whole numbers after "rank 1" or "map" are mostly process numbers and settings.
        are_whole = all(value.isdecimal() for value in result.figures.values())
        result.is_doubtful = not result.figures or (are_whole and "mAP" not in line)
    return [result for result in results if needed == 1 or len(result.figures) >= needed]


def is_about_training(line: str) -> bool:
    """Whether its figures may be progress, settings, the training set's, or the best so far."""
    return bool(_TRAINING.search(line.lower())) or any(
        each.search(line) for each in (_BEST, _ON_TRAINING_SET, _ARGUMENTS)
    )


def printed_results(named: list[tuple[str, str]], start: int, end: int) -> list[Printed]:
    """One for each label. A blank value is one that could not be read."""
    groups, unread = group_figures(each for each in named if each[1])
    unread += [name for name, value in named if not value and not read_name(name).is_aside]
    if unread and not groups:
        return [Printed(start, end, unread=unread)]
    return [Printed(start, end, dict(figures), list(unread), label) for label, figures in groups.items()]


def _one_by_one(slashed: re.Match[str]) -> str:
    names, values = (re.split(" ?/ ?", each) for each in slashed.groups())
    if len(names) != len(values):
        return slashed[0]
    for at in range(1, len(names)):
        if names[at].isdecimal():
            names[at] = names[at - 1].rstrip("0123456789") + names[at]
    return ", ".join(f"{name}: {value}" for name, value in zip(names, values, strict=True))


def _named_values(line: str) -> Iterator[tuple[str, str]]:
    """Each value whose name looks like a metric's."""
    name_start = 0
    for found in _VALUE_AFTER_NAME.finditer(line):
        value = found["value"] or ""
        if value.isdecimal() and (not found["sign"] or int(value) > 100):
            continue
        before = line[max(name_start, found.start() - _LONGEST_NAME) : found.start()].rstrip("\"'* \t")
        if name := _name_at_end(_NAME_START.sub("", before)):
            name_start = found.end()
            # A label is part of a name. In "mAP went up by: 2.1", the other words make a sentence.
            if " " in name and read_name(name).label and not name.endswith(")"):
                if found["sign"] and not value.isdecimal():
                    yield name, ""
            elif read_name(name).metric or not value.isdecimal():
                yield name, value


def _name_at_end(text: str) -> str:
    """The fewest last words that name a metric, as in "Rank 1 acc"; else a word that looks like one."""
    words = text.replace('"', " ").replace("'", " ").split()
    names = [" ".join(words[-count:]).lstrip("([<>=*-") for count in range(1, min(len(words), 4) + 1)]
    for name in names:
        if read_name(name).metric:
            return name
    return names[0] if names and read_name(names[0]).looks_like_metric else ""


def _market_column(text: str, start: int, values: list[str]) -> str:
    """open-reid prints three kinds of CMC side by side; `market1501` is the usual one."""
    _, found, below = text[max(0, start - CONTEXT) : start].rpartition("CMC Scores")
    names = below.partition("\n")[0].strip(": ").split() if found else []
    if "market1501" in names and len(values) == len(names):
        return values[names.index("market1501")]
    return values[0] if len(values) == 1 and not names else ""
