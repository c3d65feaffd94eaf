"""The evaluation protocol as a value. Each setting is declared once, for flags, config and signatures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from reid_audit.errors import InputError
from reid_audit.metrics.definitions import METRIC_NAMES
from reid_audit.model import setting_values as values
from reid_audit.model.setting_values import MAX_RANK, Reranking, spell
from reid_audit.support.choices import choose

TaskName = Literal["identities", "places"]


@dataclass(frozen=True)
class Setting:
    help: str
    # The words that users can choose from. A setting without them has a reader.
    choices: tuple[str, ...] = ()
    # Further words, which only the claim search uses, to reproduce a mistake.
    mistakes: tuple[str, ...] = ()
    read: Callable[[object], Any] = values.read_switch
    # What to give, for the error message.
    expects: str = "true or false"
    # What `--help` calls the value.
    placeholder: str | None = None
    # Its flag may be given several times.
    is_repeatable: bool = False
    # The values that the claim search tries. By default they are its choices, the other position of a
    # switch, or each column. It is empty for a setting that only says how files are read or what is shown.
    tries: tuple[Any, ...] | None = None
    # The one task that it applies to.
    only: TaskName | None = None
    # The label column that it reads when it is not at its default, under each name that the column goes by.
    columns: tuple[str, ...] = ()

    def checked(self, name: str, value: object, source: str) -> Any:
        if self.choices:
            return choose(str(value).strip().lower(), self.choices, f"value of {name}", source)
        try:
            return self.read(value)
        except ValueError as problem:
            raise InputError(source, f"{name} is {value!r}", f"Give {self.expects}.") from problem


def _setting(default: object, help: str, *choices: str, **details: Any) -> Any:
    return field(default=default, metadata={"setting": Setting(help, choices, **details)})


_COLUMNS: dict[str, Any] = {
    "read": values.read_columns,
    "expects": "column names",
    "placeholder": "COLUMN",
    "is_repeatable": True,
}
_TIME: dict[str, Any] = {
    "read": values.read_seconds,
    "expects": "seconds, or a time such as 5m, 2h or 1d",
    "placeholder": "TIME",
}


@dataclass(frozen=True)
class Protocol:
    """Every choice that changes a figure. A value that its setting does not know raises `InputError`."""

    truth: str = _setting(
        "id",
        "What makes a match. If it is not declared, the labels decide.",
        *("id", "radius", "frames", "lists", "place", "none"),
        tries=(),
    )
    metric: str = _setting(
        "cosine",
        "How features are compared. `euclidean` and `dot` take them as they are, `hamming` is for binary "
        "codes, and `given` scores the saved matrix.",
        *("cosine", "euclidean", "dot", "hamming", "given"),
        tries=(),
    )
    ap: str = _setting(
        "step",
        "The formula for AP. `step` is the mean precision at the matches; `trapezoid` first averages each "
        "with the precision one rank earlier.",
        *("step", "trapezoid"),
        only="identities",
    )
    cmc: str = _setting(
        "first-match",
        "What the CMC curve counts: the first match, all matches, the match among one random image per id, "
        "or identities, which take one rank each.",
        *("first-match", "all-shots", "single-shot", "identity"),
        only="identities",
    )
    camera_rule: str = _setting(
        "same-id",
        "Which images from the query's camera are ignored: those with its id, none, or all. Under `sysu`, "
        "cameras 2 and 3 are one location.",
        *("same-id", "off", "whole-camera", "sysu"),
        mistakes=("as-miss",),
        only="identities",
    )
    sequence_rule: str = _setting(
        "ignore", "What to do with matches from the query's own sequence.", "ignore", "keep"
    )
    ignore_same: tuple[str, ...] = _setting(
        (), "Ignore matches that have the query's value in this column. Repeatable.", **_COLUMNS
    )
    require_same: tuple[str, ...] = _setting(
        (), "Ignore matches that do not have the query's value in this column. Repeatable.", **_COLUMNS
    )
    junk: str = _setting(
        "ignore", "What to do with gallery images of id -1.", "ignore", "keep", only="identities"
    )
    distractors: str = _setting(
        "keep",
        "`drop` removes id 0 if no query has it, and otherwise every id that no query has.",
        *("keep", "drop"),
        only="identities",
    )
    unmatched: str = _setting(
        "drop",
        "Leave out the queries that have no match, or count them as zero. Places usually count them.",
        "drop",
        "zero",
    )
    gallery: str = _setting(
        "all",
        "Score the whole gallery, or take the exact mean over all galleries of one random image per id.",
        *("all", "one-per-id"),
        only="identities",
    )
    leave_one_out: bool = _setting(
        True, "Score one set against itself. A query never matches its own image.", tries=()
    )
    multi_query: bool = _setting(
        False, "Replace each query by the mean unit feature of its id and camera.", only="identities"
    )
    query_expansion: bool = _setting(
        False, "Replace each feature by a weighted mean of its 5 nearest, as fast-reid does.", tries=()
    )
    rerank: bool = _setting(False, "Apply k-reciprocal re-ranking.", tries=())
    rerank_with: Reranking = _setting(  # noqa: RUF009
        Reranking(),
        f"The parameters of --rerank, as in {spell(Reranking())}. POWER is the power of the distance.",
        read=values.read_reranking,
        expects=f"k1:k2:lambda:power, as in {spell(Reranking())}, and then perhaps :fast-reid or :layumi",
        placeholder="K1:K2:LAMBDA:POWER[:FORM]",
    )
    post_processed: bool = _setting(
        False, "The saved scores were already re-ranked or otherwise changed.", tries=()
    )
    matrix_rows: str = _setting(
        "auto", "What the rows of a square matrix are.", "auto", "query", "gallery", tries=()
    )
    min_gap: float | None = _setting(
        None,
        "Ignore matches that are at most this far from the query in time, as in 300 (seconds), 5m, 2h or 1d.",
        **_TIME,
        tries=(30.0, 60.0, 300.0, 3600.0, 86400.0),
    )
    max_gap: float | None = _setting(
        None,
        "Ignore matches that are further from the query in time than this.",
        **_TIME,
        tries=(3600.0, 86400.0),
    )
    forward_only: bool = _setting(False, "Ignore matches earlier than the query.")
    balanced: bool = _setting(
        False, "Also report each metric as a mean over identities.", only="identities", tries=()
    )
    radius: float | None = _setting(
        None,
        "Places: how near a match must be.",
        read=values.read_distance,
        expects="metres, as in 25",
        placeholder="METRES",
        only="places",
    )
    tolerance: float | None = _setting(
        None,
        "Places: how many frames from the query's a match may be.",
        read=values.read_distance,
        expects="a number of frames",
        placeholder="FRAMES",
        only="places",
    )
    heading: float | None = _setting(
        None,
        "Places: how far a match may face away from the query.",
        read=values.read_distance,
        expects="degrees, as in 40",
        placeholder="DEGREES",
        # MSLS calls the compass angle `ca`.
        columns=("heading", "heading_deg", "ca", "compass_angle", "compass", "bearing", "yaw", "yaw_deg"),
        only="places",
        tries=(30.0, 40.0, 45.0, 90.0),
    )
    cutouts: int = _setting(
        1,
        "Places: how many gallery images each panorama is cut into. Only its best one is ranked.",
        read=values.read_count,
        expects="a whole number, as in 12",
        placeholder="N",
        columns=("panorama", "panorama_id", "pano_id", "panoid"),
        only="places",
    )
    loop_closure: bool = _setting(
        False,
        "Places: time limits take frames out of the search, and --forward-only searches only the past.",
        only="places",
    )
    ranked_lists: bool = _setting(
        False,
        "Places: the input is ranked lists, as a two-stage method gives them. This follows from the files.",
        only="places",
        tries=(),
    )
    first_row: str = _setting(
        "auto",
        "Places: whether lists of gallery rows count from 0 or from 1.",
        *("auto", "0", "1"),
        only="places",
        tries=(),
    )
    task: str = _setting(
        "im2im",
        "Places: whether queries and gallery are images or windows of frames.",
        *("im2im", "im2seq", "seq2im", "seq2seq"),
        only="places",
    )
    window: int = _setting(
        3,
        "Places: the length of a window.",
        read=values.read_window,
        expects="an odd number of frames",
        placeholder="FRAMES",
        only="places",
        tries=(3, 5),
    )
    subtask: str = _setting(
        "all", "MSLS: the subtask.", *("all", "s2w", "w2s", "o2n", "n2o", "d2n", "n2d"), only="places"
    )
    cities: tuple[str, ...] = _setting(
        (),
        "MSLS: the cities, in the order of the descriptors.",
        read=values.read_names,
        expects="the names of city folders, as in cph,sf",
        placeholder="NAME,...",
        only="places",
    )
    ranks: tuple[int, ...] = _setting(
        (1, 5, 10, 20),
        "The ranks to report.",
        read=values.read_ranks,
        expects=f"whole numbers from 1 to {MAX_RANK:,}, as in 1,5,10",
        placeholder="K,...",
    )
    measure: tuple[str, ...] = _setting(
        (),
        "Further metrics to report, as in mINP,tar@0.001,auc.",
        read=values.read_metrics,
        expects=f"any of {', '.join(METRIC_NAMES)}, with a rate under 1, as in tar@0.001,map@100",
        placeholder="NAME,...",
        is_repeatable=True,
    )
    # This is not a setting, and is in no signature. It holds the metrics that the claim or the benchmark's
    # papers give.
    also_measured: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        for name, setting in SETTINGS.items():
            value = getattr(self, name)
            if value is not getattr(Protocol, name) and value not in setting.choices + setting.mistakes:
                object.__setattr__(self, name, setting.checked(flag_name(name), value, "protocol"))

    @property
    def task_name(self) -> TaskName:
        return "identities" if self.truth == "id" else "places"

    @property
    def reach(self) -> float:
        """How far from the query a match may be, in metres or in frames; 0 if no distance decides."""
        return self.radius or self.tolerance or 0

    @property
    def columns(self) -> set[str]:
        """The label columns that its settings read."""
        changed = (each for name, each in SETTINGS.items() if getattr(self, name) != getattr(Protocol, name))
        return {*self.ignore_same, *self.require_same}.union(*(each.columns for each in changed))

    @property
    def limits_time(self) -> bool:
        return self.min_gap is not None or self.max_gap is not None or self.forward_only

    @property
    def is_post_processed(self) -> bool:
        return self.rerank or self.query_expansion or self.post_processed

    @property
    def reranks_without_distance(self) -> bool:
        """Re-ranking is not defined for these metrics, so such a protocol cannot be scored."""
        return self.rerank and self.metric in ("dot", "hamming")

    @property
    def needs_features(self) -> bool:
        """Whether it cannot be scored from a matrix alone."""
        return self.multi_query or self.rerank or self.query_expansion

    def settings(self) -> dict[str, str]:
        """Every setting, defaults included, spelled as flags and the config take them."""
        return {flag_name(name): spell(getattr(self, name)) for name in SETTINGS}

    def settings_of_task(self) -> dict[str, str]:
        """As `settings`, without those of the other task, and without parameters of a step that is off."""
        unused = {
            flag_name(name) for name, each in SETTINGS.items() if each.only not in (None, self.task_name)
        }
        if not self.rerank:
            unused.add("rerank-with")
        return {name: text for name, text in self.settings().items() if name not in unused}


SETTINGS: Mapping[str, Setting] = {
    each.name: each.metadata["setting"] for each in fields(Protocol) if each.metadata
}


def flag_name(name: str) -> str:
    """A field's name as flags, the config and signatures spell it."""
    return name.replace("_", "-")


def parse_settings(written: Mapping[str, object], source: str) -> dict[str, Any]:
    """Turn settings as flags, the config or a signature spell them into fields of `Protocol`."""
    parsed = {}
    for key, value in written.items():
        name = choose(flag_name(key), map(flag_name, SETTINGS), "protocol setting", source).replace("-", "_")
        parsed[name] = SETTINGS[name].checked(key, value, source)
    return parsed
