"""What the caller asks for in one run, by flags or by keyword arguments. It overrides the config."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from reid_audit.catalog.benchmarks import benchmark_name
from reid_audit.catalog.presets import parse_declaration
from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import COLUMN_PARTS
from reid_audit.formats.text import codec_name
from reid_audit.model.claim import Claim
from reid_audit.model.declaration import Declaration
from reid_audit.model.protocol import SETTINGS, parse_settings
from reid_audit.reading.config import Config
from reid_audit.support.choices import choose

PathLike = str | os.PathLike[str]
_CHECK_LISTS = ("select", "ignore", "require")
OPTION_NAMES = sorted(
    {"claim", "protocol", "config", "columns", "encoding", "predictions", "benchmark", "scheduler"}
    | {"fail_on", *_CHECK_LISTS, *SETTINGS}
)


@dataclass(frozen=True)
class Options:
    """None or empty means that the caller did not give the option."""

    config_file: Path | None
    claim: Claim | None
    # It is read once the config has given its encoding.
    claim_file: Path | None
    # False for the commands that have no use for a claim. None is then looked for.
    wants_claim: bool
    # A preset or a signature.
    protocol: Declaration | None
    # Fields of `Protocol`, and fields of `Gate`.
    protocol_settings: Mapping[str, Any]
    gate_settings: Mapping[str, Any]
    # A part, such as "camera", and the header or array that plays it.
    columns: Mapping[str, str]
    encoding: str | None
    benchmark: str | None
    # A file or an array of ranked lists.
    predictions: object
    # The address of a Dask scheduler whose workers are to do the scoring.
    scheduler: str | None
    # The keyword arguments that are no options, such as `query_features`.
    arrays: Mapping[str, object]

    def applied_to(self, config: Config) -> Config:
        """The claim and the columns are left as they are, since it matters where each came from."""
        configured = config.settings
        gate = replace(configured.gate, **self.gate_settings)
        only_reports = gate.fail_on == "never"
        if only_reports:
            # The report still gives the verdict that the config asks for.
            gate = replace(gate, fail_on=configured.gate.fail_on)
        settings = replace(
            configured,
            declaration=(self.protocol or configured.declaration).updated(self.protocol_settings),
            gate=gate,
            only_reports=only_reports,
            benchmark=self.benchmark or configured.benchmark,
        )
        return replace(config, settings=settings, encoding=self.encoding or config.encoding)


def parse_options(
    *,
    config: PathLike | None = None,
    claim: Claim | Mapping[str, object] | PathLike | Literal[False] | None = None,
    protocol: str | None = None,
    predictions: object = None,
    benchmark: str | None = None,
    scheduler: str | None = None,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    encoding: str | None = None,
    **others: Any,
) -> Options:
    others = {name: value for name, value in others.items() if value is not None}
    # `gallery` names both a setting and a side. The setting is always text.
    settings = {
        name: value
        for name, value in others.items()
        if name in SETTINGS and (name != "gallery" or isinstance(value, str))
    }
    gate: dict[str, Any] = {name: _check_ids(others[name]) for name in _CHECK_LISTS if name in others}
    if "fail_on" in others:
        gate["fail_on"] = choose(str(others["fail_on"]), ("error", "warning", "never"), "level", "fail-on")
    return Options(
        config_file=None if config is None else Path(config),
        claim=_claim(claim),
        claim_file=None
        if claim is None or claim is False or isinstance(claim, Claim | Mapping)
        else Path(claim),
        wants_claim=claim is not False,
        protocol=parse_declaration(protocol, "protocol") if protocol else None,
        protocol_settings=parse_settings(settings, "protocol"),
        gate_settings=gate,
        columns=_columns(columns or {}),
        encoding=None if encoding is None else codec_name(encoding),
        benchmark=None if benchmark is None else benchmark_name(benchmark, "--benchmark"),
        predictions=predictions,
        scheduler=scheduler,
        arrays={name: value for name, value in others.items() if name not in {*settings, *gate}},
    )


def _check_ids(value: str | Iterable[str]) -> tuple[str, ...]:
    written = value if isinstance(value, str) else ",".join(value)
    return tuple(each.strip() for each in written.split(",") if each.strip())


def _claim(claim: object) -> Claim | None:
    if not isinstance(claim, Mapping):
        return claim if isinstance(claim, Claim) else None
    if not all(isinstance(name, str) for name in claim):
        raise InputError(
            "claim", "its keys are not metric names", 'Write it as {"mAP": 72.3, "rank-1": 88.1}.'
        )
    return Claim.parse(claim, "the claim argument")


def _columns(given: Mapping[str, str] | Sequence[str]) -> dict[str, str]:
    """From a mapping, or from the command line's PART=HEADER."""
    if isinstance(given, Mapping):
        given = [f"{part}={header}" for part, header in given.items()]
    columns: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else given:
        part, _, header = map(str.strip, text.partition("="))
        if not header:
            raise InputError("--column", f"{text!r} is not PART=HEADER", "Write it as --column camera=view.")
        part = choose(part.lower().replace("-", "_"), COLUMN_PARTS, "part", "--column")
        if columns.setdefault(part, header) != header:
            raise InputError("--column", f"{part} is given twice, with different headers", "Keep one.")
    return columns
