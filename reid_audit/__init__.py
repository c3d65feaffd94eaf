"""Audit re-identification results: find evaluation mistakes, recompute mAP, explain the claimed number."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reid_audit.api import audit as audit
    from reid_audit.comparing.api import compare as compare
    from reid_audit.errors import InputError as InputError
    from reid_audit.evaluation import evaluate_rank as evaluate_rank
    from reid_audit.locking.lock import lock as lock
    from reid_audit.locking.verify import verify as verify
    from reid_audit.model.finding import Finding as Finding
    from reid_audit.model.finding import error as error
    from reid_audit.model.finding import note as note
    from reid_audit.model.finding import warning as warning
    from reid_audit.pipeline.registry import check as check
    from reid_audit.reading.places.data_set import read_places as read_places
    from reid_audit.report.report import Report as Report
    from reid_audit.writing.saving import save as save

# Each name is imported when it is first used, so that `--help` and `save` start at once.
_MODULES = {
    "audit": "api",
    "compare": "comparing.api",
    "lock": "locking.lock",
    "verify": "locking.verify",
    "save": "writing.saving",
    "read_places": "reading.places.data_set",
    "evaluate_rank": "evaluation",
    "InputError": "errors",
    "Report": "report.report",
    "check": "pipeline.registry",
    **dict.fromkeys(["Finding", "error", "warning", "note"], "model.finding"),
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
