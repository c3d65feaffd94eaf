"""The part of the protocol that the user has stated."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from reid_audit.model.protocol import Protocol


@dataclass(frozen=True)
class Declaration:
    """The settings that flags and config state. A claim may differ from a default, but not from these."""

    preset: str | None = None
    preset_settings: Mapping[str, Any] = field(default_factory=dict)
    # Stated one by one, or by a signature. They override the preset.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # The fingerprint that came with a signature.
    split: str | None = None
    # The rules of the recognised benchmark. They apply only where the user states nothing.
    from_benchmark: Mapping[str, Any] = field(default_factory=dict)

    def updated(self, settings: Mapping[str, Any]) -> "Declaration":
        return replace(self, settings={**self.settings, **settings})

    @property
    def stated(self) -> dict[str, Any]:
        stated = {**self.preset_settings, **self.settings}
        # A further column adds to the preset's rule; replacing it would silently change the benchmark.
        for rule in ("ignore_same", "require_same"):
            if rule in self.preset_settings and self.settings.get(rule):
                stated[rule] = tuple(sorted({*self.preset_settings[rule], *self.settings[rule]}))
        # If the user gives other parameters, the preset still decides which toolbox's re-ranking is used.
        if "rerank_with" in self.preset_settings and not stated["rerank_with"].form:
            form = self.preset_settings["rerank_with"].form
            stated["rerank_with"] = stated["rerank_with"]._replace(form=form)
        return stated

    @property
    def protocol(self) -> Protocol:
        return Protocol(**{**self.from_benchmark, **self.stated})
