"""Finds the checks of every installed package, the built-in ones among them."""

import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from importlib import import_module
from types import ModuleType

from reid_audit.evidence.supply import BUILT_IN_EVIDENCE, Provider
from reid_audit.model.finding import Finding
from reid_audit.model.protocol import TaskName

ENTRY_POINT_GROUP = "reid_audit.checks"
CheckFunction = Callable[..., Iterable[Finding] | Finding | None]


class Stage(IntEnum):
    """When a check runs. Each data stage sees the experiment with the earlier stages' repairs applied."""

    SHAPES = 1
    RECORD = 2
    PADDING = 3
    # From here on, each label row has its row of features or scores.
    LABELS = 4
    DIRECTION = 5
    # From here on, a matrix is the right way round, so scores can be evidence about the labels.
    NUMBERING = 6
    ROW_ORDER = 7
    FEATURES = 8
    RESULT = 9


@dataclass(frozen=True)
class Check:
    """One function of a check. Its parameters name the evidence that it needs, and its thresholds."""

    id: str
    stage: Stage
    function: CheckFunction
    documentation: str
    # The one task that it applies to. For the other task it is skipped.
    only: TaskName | None = None
    # The evidence that plugins have added, by name.
    providers: Mapping[str, Provider] = field(default_factory=dict, compare=False)

    @property
    def thresholds(self) -> dict[str, inspect.Parameter]:
        """The parameters that have a default and name no evidence. The config can set them."""
        return {
            name: parameter
            for name, parameter in inspect.signature(self.function).parameters.items()
            if parameter.default is not parameter.empty and name not in {*BUILT_IN_EVIDENCE, *self.providers}
        }

    @property
    def needs(self) -> list[str]:
        return [name for name in inspect.signature(self.function).parameters if name not in self.thresholds]


def check(
    id: str, stage: Stage = Stage.RESULT, only: TaskName | None = None
) -> Callable[[CheckFunction], Check]:
    """Declare a function as a check. It yields findings; a check that yields none has passed."""
    if not isinstance(id, str) or not re.fullmatch(r"[a-z0-9]+([-_.][a-z0-9]+)*", id):
        raise ValueError(f'a check needs a kebab-case id, as in @check("my-check"), not {id!r}')

    def declare(function: CheckFunction) -> Check:
        return Check(id, stage, function, _documentation(id, function), only)

    return declare


def evidence(function: Callable[..., object]) -> Provider:
    """Declare a function as evidence. A check gets its result through a parameter of the same name."""
    return Provider(function)


def installed_checks() -> list[Check]:
    """Every check, in running order. A plugin that cannot be loaded becomes a check that crashes."""
    from importlib.metadata import entry_points

    points = sorted(
        entry_points(group=ENTRY_POINT_GROUP), key=lambda point: (point.name != "builtin", point.name)
    )
    if not any(point.name == "builtin" for point in points):
        raise RuntimeError("the built-in checks are not registered; install reid-audit with pip")
    checks: list[Check] = []
    providers: dict[str, Provider] = {}
    for point in points:
        try:
            declared = list(dict.fromkeys(_declared_in(point.load())))
            if not declared:
                raise TypeError(f"{point.value} holds no function decorated with @check or @evidence")
            new_checks = _new_checks(declared, checks)
            providers = _with_new_providers(declared, providers)
            checks += new_checks
        except (Exception, SystemExit) as problem:
            if point.name == "builtin":
                raise
            checks.append(_unloadable(point.name, problem))
    return sorted((replace(each, providers=providers) for each in checks), key=lambda each: each.stage)


def documentation_by_id(checks: Iterable[Check]) -> dict[str, str]:
    return dict(sorted({each.id: each.documentation for each in checks}.items()))


def _documentation(id: str, function: CheckFunction) -> str:
    """The docstring of the function, or else of the package named after the check, or of its module."""
    module = inspect.getmodule(function)
    package = getattr(module, "__package__", None) or ""
    if package.rpartition(".")[2] == id.replace("-", "_"):
        module = sys.modules[package]
    return inspect.getdoc(function) or inspect.getdoc(module) or id


def _declared_in(target: object) -> Iterator[Check | Provider]:
    """An entry point names a decorated function, a module of them, or a package of such modules."""
    if isinstance(target, Check | Provider):
        yield target
    elif isinstance(target, ModuleType):
        yield from (value for value in vars(target).values() if isinstance(value, Check | Provider))
        for module in pkgutil.iter_modules(getattr(target, "__path__", [])):
            if not module.name.startswith("_"):
                yield from _declared_in(import_module(f"{target.__name__}.{module.name}"))


def _new_checks(declared: list[Check | Provider], known: list[Check]) -> list[Check]:
    """One plugin may give an id to several functions. Two plugins may not share one."""
    owners = {each.id: each.function.__module__ for each in known}
    checks = [each for each in declared if isinstance(each, Check) and each not in known]
    for each in checks:
        if each.id in owners:
            raise ValueError(f"the check id {each.id!r} is taken by {owners[each.id]}; choose another")
    return checks


def _with_new_providers(declared: list[Check | Provider], known: dict[str, Provider]) -> dict[str, Provider]:
    providers = dict(known)
    for each in declared:
        if isinstance(each, Provider) and (
            each.name in BUILT_IN_EVIDENCE or providers.setdefault(each.name, each) != each
        ):
            raise ValueError(f"the evidence name {each.name!r} is taken; choose another")
    return providers


def _unloadable(name: str, problem: BaseException) -> Check:
    def crash() -> None:
        raise problem

    return Check(name, Stage.SHAPES, crash, "A plugin that could not be loaded.")
