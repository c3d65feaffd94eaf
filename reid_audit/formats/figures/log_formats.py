"""What tells one toolbox's log from another's, and what a log says of its method."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class LogFormat:
    name: str
    # Found in the lines of a result.
    mark: str
    # Figures are in percent although they carry no sign.
    percent: bool = False
    # How a whole figure ends, to tell one that the end of the file has cut short.
    ending: str = ""
    # The beginnings of the metrics that it prints as fractions, although the others are percents.
    fractions: tuple[str, ...] = ()


AVERAGE = "average of all trials"
PLAIN = LogFormat("plain", "")
# The first whose mark is found names the result.
FORMATS = (
    LogFormat(
        "fast-reid",
        r"\| *Datasets? *\| *Rank-1 *\|.*\| *(?:mINP|metric) *\|",
        percent=True,
        fractions=("tar@",),
    ),
    LogFormat(
        "fast-reid",
        r'\A(?=.*"iteration": )(?=.*Rank-1": ).*mINP": ',
        percent=True,
        ending=r"(?!)",
        fractions=("tar@",),
    ),
    LogFormat("AGW", r"mINP: [\d.]+%\n.*mAP: .*\n.*CMC curve, ", ending="%"),
    LogFormat("TransReID or CLIP-ReID", r"\btransreid[.\w]{0,20} INFO", ending="%"),
    LogFormat("strong baseline", r"\breid_baseline[.\w]{0,20} INFO|CMC curve, Rank", ending="%"),
    LogFormat("torchreid", r"CMC curve\s*\n\s*Rank-", ending="%"),
    LogFormat("open-reid", r"Mean AP: |CMC Scores", ending="%"),
    LogFormat("cross-modal baseline", r"\b(?:FC|POOL): +Rank-1: ", ending="%"),
    LogFormat("Simple-CCReID", r"top1:[\d.]+% top5:", ending="%"),
    LogFormat("layumi", r"(?:Rank@|top)1:[01]\.\d{6} ", ending=r"\.\d{6}"),
    LogFormat("University-1652", r"Recall@top1:", percent=True, ending=r"\.\d\d"),
    LogFormat("Patch-NetVLAD", r"Recall \w*NetVLAD@\d|====> Recall@\d", ending=r"\.\d{4}"),
    LogFormat("OpenVPRLab", r"\A\| +Dataset {2,}R@\d", percent=True, ending=r"\.\d\d"),
    LogFormat("MSLS", r"\b(?:all|[swodn]2[swodn])_recall@", ending=r"\.\d{3}"),
    LogFormat("gsv-cities", r"Recall@K table "),
    LogFormat("VPR-methods-evaluation", r"R@1: \d+\.\d, R@\d", percent=True, ending=r"\.\d"),
    PLAIN,
)

# Patterns, and what to call the result. These are looked for in the result's own lines.
VARIANTS_WITHIN = (
    (r"\bmulti Rank@1", "multi-query"),
    (r"top1:[01]\.\d{6} top5", "re-ranked"),
    (r"\b(FC|POOL): +Rank-1", r"\1"),
    (r"\bsum_rank_1:", AVERAGE),
)
# These are looked for between the previous result and this one.
VARIANTS_ABOVE = (
    (r"Computing CMC and mAP (?:only )?for the same clothes", "same-clothes"),
    (r"Computing CMC and mAP (?:only )?for clothes.changing", "clothes-changing"),
    (r"Computing CMC and mAP\s*\n.*Results -{10}.*\n\Z", "general"),
    (r"All Average:\s*(?:FC: .*\s*)?\Z", AVERAGE),
)

# These name the data set of the result below them.
DATA_SET_HEADINGS = (
    (r"##### Evaluating (\S{1,60}) ", r"\1"),
    (r"\| {1,60}Performances? on (\S{1,60}) ", r"\1"),
)

# What the run itself printed before a result.
RUN_HINTS = (
    (r"Computing distance matrix with metric=(\w{1,20})", r"\1 distance"),
    (r"Computing DistMat with (euclidean|cosine)", r"\1 distance"),
    (r"Normali?zing features|The test feature is normalized", "normalised features"),
    (r"Applying person re-ranking|Enter reranking|Test with rerank setting", "re-ranking"),
    (r"(?im)^\W*(?:results? )?(?:after|with|using) re-?rank(?:ing)?\W*$", "re-ranking"),
    (r"Test with AQE setting", "query expansion"),
)
# What a result's own lines say.
RESULT_HINTS = ((r"\b([swodn]2[swodn])_recall@", r"the subtask \1, which --subtask \1 scores"),)
# What a dump of the configuration says. Some toolboxes ignore these settings, so they are worded as settings.
CONFIG_HINTS = (
    (r"METRIC: '?(cosine|euclidean)", r"config sets METRIC to \1"),
    (r"dist_metric: '?(cosine|euclidean)", r"config sets dist_metric to \1"),
    (r"FEAT_NORM: '?(\w{1,10})", r"config sets FEAT_NORM to \1"),
    (r"RE_RANKING: '?(\w{1,10})", r"config sets RE_RANKING to \1"),
    (r"RERANK:\s{1,20}ENABLED: (True|False)", r"config sets RERANK.ENABLED to \1"),
)


def format_of(lines: str) -> LogFormat:
    return next(known for known in FORMATS if re.search(known.mark, lines))


def phrases(table: tuple[tuple[str, str], ...], text: str) -> tuple[str, ...]:
    """The phrase for the last match of each pattern that is found in the text."""
    matches = ((list(re.finditer(pattern, text)), phrase) for pattern, phrase in table)
    return tuple(dict.fromkeys(found[-1].expand(phrase) for found, phrase in matches if found))
