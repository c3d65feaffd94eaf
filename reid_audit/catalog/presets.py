"""Named protocols, each as its own source defines it."""

from collections.abc import Mapping
from typing import Any

from reid_audit.model.declaration import Declaration
from reid_audit.model.setting_values import Reranking
from reid_audit.model.signature import is_signature, parse_signature
from reid_audit.support.choices import choose

# A preset declares only the settings that its source fixes. A benchmark's rules leave the metric open.
_MARKET_RULES = {"camera_rule": "same-id", "sequence_rule": "keep", "junk": "ignore", "distractors": "keep"}
_TORCHREID_FAMILY = _MARKET_RULES | {"ap": "step", "cmc": "first-match", "unmatched": "drop"}
_MATLAB_FAMILY = _TORCHREID_FAMILY | {"metric": "cosine", "ap": "trapezoid", "unmatched": "zero"}

PRESETS: dict[str, Mapping[str, Any]] = {
    "torchreid": _TORCHREID_FAMILY | {"metric": "euclidean", "rerank_with": Reranking(power=4)},
    "fast-reid": _TORCHREID_FAMILY | {"metric": "cosine", "rerank_with": Reranking(form="fast-reid")},
    # Euclidean distance between normalised features ranks as cosine does.
    "transreid": _TORCHREID_FAMILY | {"metric": "cosine", "rerank_with": Reranking(k1=50, k2=15)},
    "layumi": _MATLAB_FAMILY | {"rerank_with": Reranking(power=4, form="layumi")},
    "market1501-official": _MATLAB_FAMILY,
    "cuhk03-classic": {**_TORCHREID_FAMILY, "cmc": "single-shot", "leave_one_out": True},
    "vehicleid": {**_TORCHREID_FAMILY, "camera_rule": "off", "gallery": "one-per-id", "leave_one_out": True},
    "sysu": _TORCHREID_FAMILY | {"camera_rule": "sysu", "cmc": "identity"},
    "regdb": _TORCHREID_FAMILY | {"camera_rule": "off"},
    "llcm": _TORCHREID_FAMILY | {"cmc": "identity"},
    "university1652": _MATLAB_FAMILY | {"camera_rule": "off"},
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
    "vpr": {
        "radius": 25.0,
        "metric": "euclidean",
        "sequence_rule": "keep",
        "unmatched": "zero",
        "cutouts": 1,
    },
    "tokyo247": {
        "radius": 25.0,
        "metric": "euclidean",
        "sequence_rule": "keep",
        "unmatched": "zero",
        "cutouts": 12,
    },
    # As LoGG3D-Net scores KITTI and MulRan. Its recall is over the frames that revisit a place.
    "loop-closure": {
        "radius": 3.0,
        "min_gap": 30.0,
        "forward_only": True,
        "loop_closure": True,
        "sequence_rule": "keep",
        "unmatched": "drop",
        "leave_one_out": True,
    },
}


def parse_declaration(text: str, source: str) -> Declaration:
    """From a preset's name or a signature."""
    if is_signature(text):
        settings, split = parse_signature(text, source)
        return Declaration(settings=settings, split=split)
    name = choose(text.strip().lower(), PRESETS, "preset", source)
    return Declaration(name, PRESETS[name])
