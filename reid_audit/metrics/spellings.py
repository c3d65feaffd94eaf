"""The one rule by which a name such as `val/rank1_acc` is read, wherever a figure is written down."""

import re
from dataclasses import dataclass
from functools import lru_cache

from reid_audit.metrics.definitions import BALANCED, METRIC_NAMES, metric_name

# Patterns for what evaluators call these metrics in their code, in lower case and without underscores.
VARIABLE_NAMES = {"mAP": r"(all|mean|m)?(aps?|averageprecisions?)(score)?", "mINP": r"(all|mean|m)?inps?"}
_LONGEST_NAME = 120
# The most words and numbers in one metric's spelling, as in `TPR @ FPR = 1e-3`.
_LONGEST_SPELLING = 6
_WORD = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?(?:e-?\d+)?|[@%=]")
_PERCENT = re.compile(r"[(\[](?:in )?(?:%|percent)[)\]]|(?<=\D)%$|[\s_](?:pct|in[\s_]percent)$")
_AT = re.compile(r"(?:(?<=recall)|(?<=map)|[\s_-])at[\s_-]*(?=\d)")
_JOINED_PREFIX = re.compile(r"\b(test|val|eval|final|best|train)(?=map|minp|rank|top|cmc|recall)")

# Words that do not change which figure is meant.
_IDLE = re.compile(
    r"e?val|valid|validation|evaluation|test(ing)?|final|last|model|epoch|reid|retrieval|results?|metrics?|"
    r"identification|matching|on|set|is|"
    r"cmc|acc|accuracy|precision|scores?|rate|value|percent|mean|avg|average|sum|all|overall|total|[@%=]"
)
# Words that mark a figure of another checkpoint or of the training set, or the spread of a figure.
_ASIDE = re.compile(r"best|max|min|highest|train|training|std|stdev|sd|var|ci|delta|gain")
# Words that name a setting or a measurement of the run, and no result.
_NO_FIGURE = re.compile(
    r"(epoch|iter|iteration|step|loss|losse|lr|time|timestamp|runtime|date|seed|batch|size|dim|num|count|"
    r"weight|margin|momentum|decay|dropout|temperature|alpha|beta|gamma|lambda|threshold|radius|tolerance|"
    r"version|param|parameter|[gm]?flop|mem|memory|[gm]b|fps|speed|latency|duration|elapsed|sec|second|"
    r"minute|hour|eta|ms|norm|scale|learning|worker|gpu|trial|fold|model|dataset|name|note|path)s?"
)
# A name with one of these words looks like a metric, whether or not it is known here.
METRIC_WORDS = (
    *("map", "minp", "inp", "ap", "rank", "top", "recall", "cmc", "precision", "prec", "acc", "accuracy"),
    *("auc", "auroc", "roc", "eer", "tar", "tpr", "ndcg", "mrr", "rsum", "hit"),
)
_LOOKS_LIKE_METRIC = re.compile(
    rf"(?<![a-z])(?:(?:{'|'.join(METRIC_WORDS)})(?:s|k)?(?![a-z])|[rpf][-_@]?\d)|[a-z]@\d"
)
# The words with which the known metrics begin.
KNOWN_WORDS = tuple(dict.fromkeys(re.split("[^a-z]", name.lower())[0] for name in METRIC_NAMES))


@dataclass(frozen=True)
class Spelling:
    """What the name of a figure says."""

    # None if it is no known metric.
    metric: str | None = None
    # The other words that tell it from figures of the same metric, such as a data set's name.
    label: str = ""
    in_percent: bool = False
    looks_like_metric: bool = False
    # It is the best so far, the training set's, or a spread.
    is_aside: bool = False
    # It names a setting, a loss or a time.
    is_no_figure: bool = False


@lru_cache(maxsize=4096)
def read_name(name: str) -> Spelling:
    """The longest run of words that spells a metric is that metric. The words around it qualify it."""
    name = name[-_LONGEST_NAME:].strip()
    text, percent_signs = _PERCENT.subn("", name.lower())
    text = _JOINED_PREFIX.sub(r"\1 ", _AT.sub("@", text))
    words = list(_WORD.finditer(text))
    metric, first, end = _longest_metric(text, words)
    others = [word[0] for word in words[:first] + words[end:]]
    if metric and "balanced" in others:
        metric = BALANCED + metric
    # Only words after the metric count here: `top1_loss` is a loss, but `epoch_mAP` is a figure.
    telling = [word[0] for word in words[end:]]
    if any(map(_NO_FIGURE.fullmatch, telling)):
        return Spelling(is_no_figure=True)
    label = ""
    if metric:
        before, after = text[: words[first].start()], text[words[end - 1].end() :]
        if name.lower().startswith(before):
            before = name[: len(before)]
        parts = (part for part in (before, after) if not _is_idle(part))
        label = " ".join(part.strip(" _-/.:()[]\"'") for part in parts)
    looks_like_metric = bool(metric or _LOOKS_LIKE_METRIC.search(text) or set(others) & set(KNOWN_WORDS))
    is_aside = any(map(_ASIDE.fullmatch, others))
    return Spelling(metric, label, bool(percent_signs), looks_like_metric, is_aside)


def _is_idle(text: str) -> bool:
    return all(_IDLE.fullmatch(word) or word == "balanced" for word in _WORD.findall(text.lower()))


def _longest_metric(text: str, words: list[re.Match[str]]) -> tuple[str | None, int, int]:
    """The metric, with the positions of its first word and of the word after its last."""
    for length in range(min(len(words), _LONGEST_SPELLING), 0, -1):
        for first in range(len(words) - length, -1, -1):
            end = first + length
            metric = metric_name(text[words[first].start() : words[end - 1].end()])
            if metric and (end == len(words) or not _extends_name(words[end - 1], words[end])):
                return metric, first, end
    return None, 0, 0


def _extends_name(last: re.Match[str], following: re.Match[str]) -> bool:
    """Whether what follows makes it another metric, as in `mAP@0.5`, `AP50` and `recall@5m`."""
    return not following[0].isalpha() or (following.start() == last.end() and not _is_idle(following[0]))
