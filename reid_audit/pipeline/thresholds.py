"""The thresholds that checks declare as parameters, and that the config sets under [thresholds.ID]."""

from collections.abc import Sequence
from inspect import Parameter, signature

from reid_audit.errors import InputError
from reid_audit.model.settings import Threshold
from reid_audit.pipeline.registry import Check
from reid_audit.support.choices import choose


def require_valid_thresholds(stated: Sequence[Threshold], checks: Sequence[Check]) -> None:
    """Also covers the checks that are skipped or ignored, so that every misspelt key is reported."""
    for each in stated:
        choose(each.check, sorted({check.id for check in checks}), "check under [thresholds]", each.source)
        own = [check for check in checks if check.id == each.check]
        known = sorted({name.replace("_", "-") for check in own for name in check.thresholds})
        if not known:
            cause = f"the check {each.check} has no thresholds of its own"
            raise InputError(each.source, cause, f"Remove [thresholds.{each.check}].")
        choose(each.name, known, f"setting under [thresholds.{each.check}]", each.source)
        for check in own:
            threshold_values([each], check)


def threshold_values(stated: Sequence[Threshold], check: Check) -> dict[str, object]:
    """The check's thresholds, by parameter name. Of two values for one threshold, the later is used."""
    return {
        name: _validated(each, signature(check.function, eval_str=True).parameters[name])
        for each in stated
        if each.check == check.id and (name := each.name.replace("-", "_")) in check.thresholds
    }


def _validated(threshold: Threshold, parameter: Parameter) -> object:
    from pydantic import TypeAdapter, ValidationError

    kind = type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation
    try:
        return TypeAdapter(kind).validate_python(threshold.value)
    except ValidationError as problem:
        cause = f"thresholds.{threshold.check}.{threshold.name} is not valid ({problem.errors()[0]['msg']})"
        remedy = f"Correct it; the default is {parameter.default!r}."
        raise InputError(threshold.source, cause, remedy) from problem
