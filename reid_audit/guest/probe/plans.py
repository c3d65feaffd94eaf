"""The calls that make one evaluation: a function alone, or an object that is built, fed and asked."""

import inspect
import re
from inspect import Parameter
from typing import Any, Dict, List, NamedTuple, Optional

from ..evaluators import Role, is_evaluator, role_of, takes_evaluators_arguments
from .parameters import (
    IS_QUERY,
    NUM_QUERY,
    WRAPPER,
    Batch,
    Binding,
    RankLimit,
    bind,
    is_open,
    parameters_of,
    stand_in_for,
    what_is_lacking,
)
from .problems import Refusal, StandIn

FEEDING_METHOD = re.compile(r"(update|add|add_batch|accumulate|process|feed)(_(query|queries|gallery))?")
FINAL_METHODS = ("compute", "evaluate", "result", "results", "summarize", "finalize", "run", "get_results")
_COMPARED_WITH_COSINE = re.compile(r"(\w+)(?:\s*[=!]=\s*| (?:not )?in [(\[{][^)\]}]*)['\"]cosine['\"]")
_USUAL_BATCH = [Role("features"), Role("id"), Role("camera")]


class Step(NamedTuple):
    method: str
    binding: Binding


class Plan(NamedTuple):
    target: Any
    # The arguments of the function or the constructor. With None, the object is made without `__init__`.
    start: Optional[Binding]
    # Methods of the object. The last one gives the figures; with none, the object holds them.
    steps: List[Step]

    @property
    def arguments(self) -> List[Any]:
        bindings = [self.start, *(step.binding for step in self.steps)]
        return [each for binding in bindings if binding for each in binding.arguments]

    @property
    def roles(self) -> List[Role]:
        return [each for each in self.arguments if isinstance(each, Role)]

    @property
    def one_set(self) -> bool:
        return Role("id") in self.roles and not {NUM_QUERY, IS_QUERY} & set(self.roles)


def plans_for(target: Any, method: Optional[str], settings: Dict[str, Any]) -> List[Plan]:
    """The ways to call it, the likeliest first."""
    settings = {**_metric_choices(target), **settings}
    plans = (
        _class_plans(target, method, settings)
        if inspect.isclass(target)
        else _function_plans(target, settings)
    )
    lacking = what_is_lacking(plans[0].roles)
    if lacking:
        remedy = f"Give its folder to find the function that it calls, or probe {WRAPPER}."
        raise Refusal(f"none of its parameters takes {lacking}", remedy)
    return plans


def _metric_choices(target: Any) -> Dict[str, str]:
    """A required parameter gets the word "cosine" if the source has a test like `dist == "cosine"`."""
    members = [getattr(target, name, None) for name in dir(target)] if inspect.isclass(target) else [target]
    functions = list(filter(inspect.isfunction, members))
    compared = _COMPARED_WITH_COSINE.findall("".join(map(_source, functions)))
    required = [each.name for one in functions for each in parameters_of(one) if each.default is each.empty]
    return {name: "cosine" for name in required if name in compared}


def _source(function: Any) -> str:
    try:
        return inspect.getsource(function)
    except OSError:
        return ""


def parameter_names(plan: Plan) -> List[str]:
    functions = [plan.target, *(getattr(plan.target, step.method) for step in plan.steps)]
    return [each.name for function in functions for each in parameters_of(function)]


def _function_plans(function: Any, settings: Dict[str, Any]) -> List[Plan]:
    parameters = parameters_of(function)
    binding = bind(parameters, settings, given=[])
    # torchreid's compiled functions also need a max rank and the CUHK03 switch.
    tails: List[List[Any]] = [[], [RankLimit()], [RankLimit(), False]] if is_open(parameters) else [[]]
    return [Plan(function, binding._replace(positional=binding.positional + tail), []) for tail in tails]


def _class_plans(cls: Any, method: Optional[str], settings: Dict[str, Any]) -> List[Plan]:
    start = bind(parameters_of(cls), settings)
    methods = {name: _method_parameters(cls, name) for name in dir(cls) if _is_method(cls, name)}
    feeding = [name for name in methods if FEEDING_METHOD.fullmatch(name)]
    if method is None and is_evaluator(start.roles):
        # The constructor takes everything. A method that needs no more may give the figures.
        ready = [name for name, each in methods.items() if not bind(each, {}).positional and name[0] != "_"]
        if not ready:
            return [Plan(cls, start, [])]
        method = _final_method({name: methods[name] for name in ready})
    if method is None or method in feeding:
        method = _final_method(methods)
    if takes_evaluators_arguments(each.name for each in methods[method]):
        feeding = []

    steps = [Step(name, _feeding_binding(cls, name, methods[name], settings)) for name in feeding]
    steps = [step for step in steps if step.binding.roles]
    if steps and "reset" in methods:
        steps.insert(0, Step("reset", bind(methods["reset"], settings)))
    given = Plan(cls, start, steps).roles
    steps.append(Step(method, bind(methods[method], settings, given)))
    built = Plan(cls, start, steps)
    if given or not any(isinstance(each, StandIn) for each in start.arguments):
        return [built]
    # The constructor wants a model or a config. The method may work without them.
    return [Plan(cls, None, steps), built]


def _is_method(cls: Any, name: str) -> bool:
    found = getattr(cls, name, None)
    return inspect.isfunction(found) or inspect.ismethod(found)


def _method_parameters(cls: Any, name: str) -> List[Parameter]:
    takes_self = inspect.isfunction(inspect.getattr_static(cls, name))
    return parameters_of(getattr(cls, name))[1 if takes_self else 0 :]


def _final_method(methods: Dict[str, List[Parameter]]) -> str:
    evaluators = [
        name
        for name, parameters in methods.items()
        if name != "__init__" and takes_evaluators_arguments(each.name for each in parameters)
    ]
    usual = [name for name in (*FINAL_METHODS, "__call__", "forward") if name in methods]
    public = [name for name in evaluators or methods if not name.startswith("_")]
    choices = [name for name in usual if name in evaluators] or usual[:1] or public
    if not choices or (len(choices) > 1 and not usual):
        names = ", ".join(choices[:12])
        raise Refusal("it is not clear which method evaluates", f"Write CLASS.METHOD, with one of: {names}.")
    return choices[0]


def _feeding_binding(cls: Any, name: str, parameters: List[Parameter], settings: Dict[str, Any]) -> Binding:
    binding = bind(parameters, settings)
    if not binding.roles and len(binding.positional) == 1:
        binding = Binding([_batch(getattr(cls, name), parameters[0].name)], binding.keywords)
    side = {"query": "query", "queries": "query", "gallery": "gallery"}.get(name.rpartition("_")[2])

    def on_side(value: Any) -> Any:
        if isinstance(value, Batch):
            return value._replace(roles=list(map(on_side, value.roles)))
        return Role(value.part, side) if side and isinstance(value, Role) else value

    keywords = {key: on_side(value) for key, value in binding.keywords.items()}
    return Binding(list(map(on_side, binding.positional)), keywords)


def _batch(method: Any, name: str) -> Batch:
    """Reads what `update(output)` takes from lines such as `feat, pid, camid = output`."""
    source = _source(method)
    keys = re.findall(rf"\b{name}(?:\[|\.get\()['\"](\w+)['\"]", source)
    unpacked = re.search(rf"^\s*\(?(\w+(?:\s*,\s*\w+)+)\)?\s*=\s*{name}\s*(#.*)?$", source, re.MULTILINE)
    names = list(dict.fromkeys(keys)) or (re.findall(r"\w+", unpacked.group(1)) if unpacked else [])
    roles: List[Any] = [role_of(each) for each in names] or list(_USUAL_BATCH)
    for place, usual in enumerate(_USUAL_BATCH[: 0 if keys else len(roles)]):
        if roles[place] is None and usual not in roles:
            roles[place] = usual
    roles = [role or stand_in_for(names[place]) for place, role in enumerate(roles)]
    return Batch(roles, names if keys else None)
