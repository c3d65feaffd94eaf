"""Named protocols, each as its own source defines it, and what a user has declared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from reid_audit.protocol import Protocol, choose, is_signature, parse_signature

# A preset declares only the settings that its source fixes. A benchmark's rules leave the metric open.
_MARKET_RULES = {"camera_rule": "same-id", "sequence_rule": "keep", "junk": "ignore", "distractors": "keep"}
_TORCHREID_FAMILY = _MARKET_RULES | {"ap": "step", "cmc": "first-match", "unmatched": "drop"}
_MATLAB_FAMILY = _TORCHREID_FAMILY | {"metric": "cosine", "ap": "trapezoid", "unmatched": "zero"}

PRESETS: dict[str, Mapping[str, Any]] = {
    "torchreid": _TORCHREID_FAMILY | {"metric": "euclidean", "rerank_with": "20:6:0.3:4"},
    "fast-reid": _TORCHREID_FAMILY | {"metric": "cosine"},
    # Euclidean distance between normalised features ranks as cosine does.
    "transreid": _TORCHREID_FAMILY | {"metric": "cosine", "rerank_with": "50:15:0.3:2"},
    "layumi": _MATLAB_FAMILY | {"rerank_with": "20:6:0.3:4"},
    "market1501-official": _MATLAB_FAMILY,
    "cuhk03-classic": {**_TORCHREID_FAMILY, "cmc": "single-shot", "leave_one_out": True},
    "vehicleid": {**_TORCHREID_FAMILY, "camera_rule": "off", "gallery": "one-per-id", "leave_one_out": True},
    "sysu": _TORCHREID_FAMILY | {"camera_rule": "sysu", "cmc": "identity"},
    "clothes-changing": {**_TORCHREID_FAMILY, "ignore_same": ("clothes",)},
    "same-clothes": {**_TORCHREID_FAMILY, "require_same": ("clothes",)},
    "wildlife": {
        "metric": "cosine",
        "cmc": "identity",
        "camera_rule": "off",
        "sequence_rule": "keep",
        "unmatched": "zero",
        "leave_one_out": True,
        "balanced": True,
    },
    "msls": {"radius": 25.0, "sequence_rule": "keep", "unmatched": "drop"},
    # The evaluators search by exact Euclidean distance, and do not normalise.
    "vpr": {"radius": 25.0, "metric": "euclidean", "sequence_rule": "keep", "unmatched": "zero"},
}


@dataclass(frozen=True)
class Declaration:
    """The settings that flags and config state. A claim may differ from a default, but not from these."""

    preset: str | None = None
    # Stated one by one, or by a signature. They override the preset.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # The fingerprint that came with a signature.
    split: str | None = None

    @classmethod
    def parse(cls, text: str, source: str) -> "Declaration":
        """From a preset's name or a signature."""
        if is_signature(text):
            return cls(None, *parse_signature(text, source))
        return cls(choose(text.strip().lower(), PRESETS, "preset", source))

    def updated(self, settings: Mapping[str, Any]) -> "Declaration":
        return replace(self, settings={**self.settings, **settings})

    @property
    def stated(self) -> dict[str, Any]:
        preset = PRESETS[self.preset] if self.preset else {}
        stated = {**preset, **self.settings}
        # A further column adds to the preset's rule; replacing it would silently change the benchmark.
        for rule in ("ignore_same", "require_same"):
            if rule in preset and self.settings.get(rule):
                stated[rule] = tuple(sorted({*preset[rule], *self.settings[rule]}))
        return stated

    @property
    def protocol(self) -> Protocol:
        return Protocol(**self.stated)
