"""What to pass for each parameter. Its name decides, and otherwise its place."""

import inspect
import re
from inspect import Parameter
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from ..evaluators import LABELS, RANKINGS, Role, role_of
from .problems import Refusal, StandIn

WRAPPER = "a wrapper that takes (distmat, q_pids, g_pids, q_camids, g_camids) and returns (cmc, mAP)"
NUM_QUERY, IS_QUERY = Role("num_query"), Role("is_query")
_PER_IMAGE = ("features", *LABELS, "image")
_RANK_LIMIT = re.compile(
    r"(max|num|n|cmc)?_?(ranks?|top_?ks?|ks?|kappas|(k|n|recall)_?values)(_list)?", re.IGNORECASE
)
_SWITCH = re.compile(r"(use|is|with|do)_.*|verbose")
_SORTED = re.compile(r"rank|sort|neighbo|nearest|knn|retriev", re.IGNORECASE)


class RankLimit(NamedTuple):
    """A parameter such as `max_rank` or `topk`, which may want a number or a list."""

    default: Any = None


class Binding(NamedTuple):
    """A call's arguments. Each is a `Role`, a `RankLimit`, a `Batch` or a plain value."""

    positional: List[Any]
    keywords: Dict[str, Any]

    @property
    def arguments(self) -> List[Any]:
        given = [*self.positional, *self.keywords.values()]
        return [part for each in given for part in (each.roles if isinstance(each, Batch) else [each])]

    @property
    def roles(self) -> List[Role]:
        return [each for each in self.arguments if isinstance(each, Role)]


class Batch(NamedTuple):
    """One argument that holds several arrays: a tuple, or a dict if it has keys."""

    roles: List[Any]
    keys: Optional[List[str]] = None


def parameters_of(function: Any) -> List[Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        # Compiled functions hide their signatures.
        return [Parameter("arguments", Parameter.VAR_POSITIONAL)]


def is_open(parameters: Sequence[Parameter]) -> bool:
    return any(each.kind == each.VAR_POSITIONAL for each in parameters)


def bind(
    parameters: Sequence[Parameter], known: Dict[str, Any], given: Optional[List[Role]] = None
) -> Binding:
    """`known` holds values by name. With `given`, the roles of earlier calls, order fills in the rest."""
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    values = _by_name(named, known)
    required = [each for each in named if each.default is each.empty]
    rest: List[Role] = []
    if given is not None:
        rest = _fill_by_order([each.name for each in required], values, given, is_open(parameters))
    for each in required:
        values.setdefault(each.name, stand_in_for(each.name))
    by_place = [each.name for each in required if each.kind != each.KEYWORD_ONLY]
    return Binding([values.pop(name) for name in by_place] + rest, values)


def stand_in_for(name: str) -> StandIn:
    remedy = f"Give it with --set {name}=VALUE, or probe a wrapper that supplies it."
    return StandIn(Refusal(f"nothing says what its parameter {name} takes", remedy))


def _by_name(parameters: Sequence[Parameter], known: Dict[str, Any]) -> Dict[str, Any]:
    values: Dict[str, Any] = {}
    # Required parameters come first, since optional scores may be an alternative to theirs.
    for each in sorted(parameters, key=lambda each: each.default is not each.empty):
        is_required, role = each.default is each.empty, role_of(each.name)
        taken = _roles(values)
        if each.name in known:
            values[each.name] = known[each.name]
        elif _RANK_LIMIT.fullmatch(each.name):
            if is_required and each is parameters[0] and each.name.startswith("rank"):
                values[each.name] = Role("indices")
            elif is_required or each.default is not None:
                values[each.name] = RankLimit(None if is_required else each.default)
        elif each.name == "is_query":
            values[each.name] = IS_QUERY
        elif _SWITCH.fullmatch(each.name) and is_required:
            values[each.name] = False
        elif role and (is_required or role == NUM_QUERY):
            values[each.name] = role
        elif role and each.default is None and role not in taken:
            is_spare = _ranks(role) and any(_ranks(other) and other.part != role.part for other in taken)
            if not is_spare and (role.side or not any(other.side for other in taken)):
                values[each.name] = role
    return values


def _roles(values: Dict[str, Any]) -> List[Role]:
    return [each for each in values.values() if isinstance(each, Role)]


def _ranks(role: Role) -> bool:
    return role.part in (*RANKINGS, "features")


def _both(part: str) -> List[Role]:
    return [Role(part, "query"), Role(part, "gallery")]


def _fill_by_order(required: List[str], values: Dict[str, Any], given: List[Role], open: bool) -> List[Role]:
    """Gives roles to the parameters whose names leave them unclear. Returns the roles for `*arguments`."""
    roles = _roles(values)
    has_sides = any(each.side for each in roles) or len(set(roles)) < len(roles)
    if not has_sides and Role("id") in roles + given:
        # As in (features, labels), it takes all the images together.
        return []
    # `label1` and `cam2` say the part but not the side.
    unclear = [name for name in required if name not in values or _lacks_side(values[name])]
    clear = given + [each for each in roles if not _lacks_side(each)]
    missing = _missing(clear, unclear, open)
    for name in unclear:
        hint = values.pop(name, None)
        wanted = [each for each in missing if hint is None or hint.part == each.part]
        if wanted and (hint or not _has_enough(clear) or len(unclear) > 1):
            values[name] = wanted[0]
            missing.remove(wanted[0])
    return missing if open else []


def _lacks_side(value: Any) -> bool:
    return isinstance(value, Role) and value.part in _PER_IMAGE and value.side is None


def _has_enough(roles: List[Role]) -> bool:
    """Whether an evaluator needs no more. A single further parameter is then not a pair of cameras."""
    return what_is_lacking(roles) is None


def _missing(clear: List[Role], unclear: List[str], open: bool) -> List[Role]:
    """What the unclear parameters must take, in torchreid's order."""
    labels = [each for each in _both("id") + _both("camera") if each not in clear]
    if Role("positives") in clear:
        labels = []
    if any(each.part == "features" for each in clear):
        return [each for each in _both("features") if each not in clear] + labels
    if any(map(_ranks, clear)):
        return labels
    if unclear and _SORTED.search(unclear[0]):
        return [Role("indices"), *labels]
    # Labels come in pairs, so what is left over is one matrix or two sets of features.
    if open or (len(unclear) - len(labels)) % 2:
        return [Role("scores" if unclear else "distances"), *labels]
    return _both("features") + labels


def what_is_lacking(roles: Sequence[Role]) -> Optional[str]:
    """What an evaluator needs besides these, if anything."""
    parts = {each.part for each in roles}
    needed = parts & {"features", *LABELS}
    needed |= set() if parts & set(RANKINGS) else {"features"}
    needed |= set() if "positives" in parts else {"id"}
    for part in (each for each in _PER_IMAGE if each in needed):
        for role in _both(part):
            if role not in roles and Role(part) not in roles:
                return (
                    "a distance matrix, or features for both sides" if part == "features" else spelled(role)
                )
    return None


def spelled(role: Role) -> str:
    plurals = {"id": "ids", "camera": "cameras", "sequence": "sequences", "image": "image names"}
    part = "ranked indices" if role.part == "indices" else plurals.get(role.part, role.part)
    return f"{role.side} {part}" if role.side else part
