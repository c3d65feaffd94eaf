"""Tries every value of every setting that no named deviation covers, so a new setting is searched at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from reid_audit.claims.deviation import Deviation
from reid_audit.claims.deviations import DEVIATIONS
from reid_audit.claims.recipes import Rescorer, Step
from reid_audit.claims.variants import Variant, View
from reid_audit.errors import InputError
from reid_audit.model.experiment import Experiment
from reid_audit.model.protocol import SETTINGS, Protocol, Setting, flag_name
from reid_audit.model.setting_values import spell
from reid_audit.tasks.validation import require_protocol_inputs

_MOST_COLUMNS = 8
# These have settings of their own, or say what a match is.
_NOT_RULE_COLUMNS = {"id", "place", "camera", "sequence", "image", "key", "time"}


def _has_usual_values(name: str, setting: Setting) -> bool:
    return bool(setting.choices) or setting.is_repeatable or isinstance(getattr(Protocol, name), bool)


# One for each setting, named as its flag.
BY_SETTING = {
    name: Deviation(
        flag_name(name),
        is_mistake=False,
        check="claim",
        cause=f"the setting {flag_name(name)} has another value",
        advice="",
        forms={},
        only=setting.only,
        is_another_task=True,
    )
    for name, setting in SETTINGS.items()
    if setting.tries or (setting.tries is None and _has_usual_values(name, setting))
}
_NAMED = {variant for deviation in DEVIATIONS for variant in deviation.forms.values()}


def setting_steps(rescorer: Rescorer) -> Iterator[Step]:
    """The steps that the experiment allows, and that change its ranked lists or its figures."""
    protocol = rescorer.protocol
    for name, deviation in BY_SETTING.items():
        if deviation.only not in (None, protocol.task_name):
            continue
        for value in _values(name, SETTINGS[name], rescorer):
            variant = Variant.setting(**{name: value})
            if variant in _NAMED or value == getattr(protocol, name):
                continue
            try:
                variant = _with_its_units(variant, replace(protocol, **{name: value}), rescorer)
                is_useful = _changes_the_figures(variant, rescorer)
            except InputError:
                # The experiment lacks what this value needs.
                continue
            if is_useful:
                yield Step(deviation, spell(value), variant, (deviation.check,))


def _values(name: str, setting: Setting, rescorer: Rescorer) -> Sequence[Any]:
    in_force = getattr(rescorer.protocol, name)
    if setting.tries is not None:
        return setting.tries
    if setting.is_repeatable:
        added = (tuple(sorted({*in_force, column})) for column in _rule_columns(rescorer))
        return [(), *added]
    return [not in_force] if isinstance(in_force, bool) else setting.choices


def _rule_columns(rescorer: Rescorer) -> list[str]:
    """The columns in which some matches agree with their query, and some do not."""
    experiment, truth = rescorer.scorer.experiment, rescorer.scorer.truth
    shared = [
        name for name in experiment.query.table if name not in _NOT_RULE_COLUMNS and experiment.has(name)
    ]
    agreeing = {name: truth.same(name)[truth.matching] for name in shared[: 4 * _MOST_COLUMNS]}
    return [name for name, same in agreeing.items() if same.any() and not same.all()][:_MOST_COLUMNS]


def _with_its_units(variant: Variant, protocol: Protocol, rescorer: Rescorer) -> Variant:
    task = rescorer.audited.task
    require_protocol_inputs(rescorer.scorer.experiment, protocol)
    if variant.changed.isdisjoint(task.unit_settings):
        return variant
    units: Experiment = task.units(rescorer.repaired, protocol)
    return variant + Variant(View(repr(variant.settings), lambda _: units, frozenset(task.unit_settings)))


def _changes_the_figures(variant: Variant, rescorer: Rescorer) -> bool:
    lead = rescorer.audited.task.lead_metric
    result = rescorer.result(variant, lead)
    return bool(result.matched.any()) and result.metrics != rescorer.audited.metrics
