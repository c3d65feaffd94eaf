"""Finds the checks of every installed package, the built-in ones among them."""

import inspect
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from importlib import import_module
from types import ModuleType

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
    ROW_ORDER = 6
    FEATURES = 7
    RESULT = 8


@dataclass(frozen=True)
class Check:
    """One function of a check. Its parameters name the evidence that it needs."""

    id: str
    stage: Stage
    function: CheckFunction
    # The function's docstring. A check of several functions is documented by its module's.
    documentation: str
    # It is skipped for the other task.
    only: TaskName | None = None

    @property
    def needs(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)


def check(
    id: str, stage: Stage = Stage.RESULT, only: TaskName | None = None
) -> Callable[[CheckFunction], Check]:
    """Declare a function as a check. It yields findings; a check that yields none has passed."""
    if not isinstance(id, str) or not re.fullmatch(r"[a-z0-9]+([-_.][a-z0-9]+)*", id):
        raise ValueError(f'a check needs a kebab-case id, as in @check("my-check"), not {id!r}')

    def declare(function: CheckFunction) -> Check:
        documentation = inspect.getdoc(function) or inspect.getdoc(inspect.getmodule(function)) or id
        return Check(id, stage, function, documentation, only)

    return declare


def installed_checks() -> list[Check]:
    """Every check, in running order. A plugin that cannot load stands as a check that crashes."""
    from importlib.metadata import entry_points

    found: dict[Check, None] = {}
    points = sorted(
        entry_points(group=ENTRY_POINT_GROUP), key=lambda point: (point.name != "builtin", point.name)
    )
    if not any(point.name == "builtin" for point in points):
        raise RuntimeError("the built-in checks are not registered; install reid-audit with pip")
    for point in points:
        try:
            checks = list(_checks_in(point.load()))
            if not checks:
                raise TypeError(f"{point.value} holds no function decorated with @check")
        except (Exception, SystemExit) as problem:
            if point.name == "builtin":
                raise
            checks = [_unloadable(point.name, problem)]
        found |= dict.fromkeys(checks)
    return sorted(found, key=lambda each: each.stage)


def documentation_by_id(checks: Iterable[Check]) -> dict[str, str]:
    return dict(sorted({each.id: each.documentation for each in checks}.items()))


def _checks_in(target: object) -> Iterator[Check]:
    """An entry point names a check, a module of checks, or a package of such modules."""
    if isinstance(target, Check):
        yield target
    elif isinstance(target, ModuleType):
        yield from (value for value in vars(target).values() if isinstance(value, Check))
        for module in pkgutil.iter_modules(getattr(target, "__path__", [])):
            if not module.name.startswith("_"):
                yield from _checks_in(import_module(f"{target.__name__}.{module.name}"))


def _unloadable(name: str, problem: BaseException) -> Check:
    def crash() -> None:
        raise problem

    return Check(name, Stage.SHAPES, crash, "A plugin that could not be loaded.")
