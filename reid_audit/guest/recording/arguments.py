"""Turns the arguments of one call into an evaluation: scores and labels whose shapes agree."""

import re
from types import FunctionType
from typing import Any, Dict, List, Optional, Tuple

import numpy as np

from ..arrays import as_labels, is_array, shape_of, to_numpy
from ..evaluators import LABELS, MATRICES, RANKINGS, Role, role_of
from .wanted import parameter_names

SIDES = ("query", "gallery")
Table = Dict[str, List[Any]]
_RANK_LIST = re.compile(r"(?i)(cmc|recall)?_?(ranks?|top_?ks?|ks?|ns?|[kn]_?val(ue)?s|values)(_list)?")
# These change from call to call, or say where output goes, without being another way to evaluate.
_NOT_A_SETTING = re.compile(r"(?i)epoch|iter|step|trial|fold|best|verbose|print|log|save|dir|path|file|name")
_USUAL_ORDER = [Role(part, side) for part in ("id", "camera") for side in SIDES]


class DoesNotFit(Exception):
    """The arguments are not those of an evaluation. The message says why."""


class Evaluation:
    def __init__(self) -> None:
        # One of `RANKINGS`, or "" if the evaluator was given only features.
        self.kind = ""
        self.ranking: Any = None
        self.features: Dict[str, Any] = {}
        self.tables: Dict[str, Table] = {side: {} for side in SIDES}
        self.positives: Optional[List[List[int]]] = None
        self.shape = (0, 0)

    @property
    def is_one_query(self) -> bool:
        return self.shape[0] == 1


def by_name(function: FunctionType, args: Tuple[Any, ...], kwargs: Dict[str, Any]) -> Dict[str, Any]:
    """The arguments in the order of the parameters, with the defaults."""
    code = function.__code__
    given = {**_defaults(function), **dict(zip(code.co_varnames[: code.co_argcount], args)), **kwargs}
    ordered = {name: given[name] for name in parameter_names(code) if name in given}
    further = {str(at): value for at, value in enumerate(args[code.co_argcount :])}
    return {**ordered, **further, **kwargs}


def _defaults(function: FunctionType) -> Dict[str, Any]:
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    last_first = zip(reversed(positional), reversed(function.__defaults__ or ()))
    return {**dict(last_first), **(function.__kwdefaults__ or {})}


def setting_of(function: FunctionType, arguments: Dict[str, Any], roles: Dict[str, Role]) -> Dict[str, Any]:
    """The switches that it was given, such as `mode="CC"`."""
    defaults = _defaults(function)
    return {
        name: value
        for name, value in arguments.items()
        if type(value) in (str, bool, int)
        and name not in roles
        and not _NOT_A_SETTING.search(name)
        and "epoch" not in str(value).lower()
        and (isinstance(value, str) or value != defaults.get(name))
    }


def listed_ranks(arguments: Dict[str, Any]) -> List[int]:
    """The ranks that it was asked for, as in `k_values=[1, 5, 10]`."""
    for name, value in arguments.items():
        if _RANK_LIST.fullmatch(name) and (is_array(value) or isinstance(value, (list, tuple))):
            return [each for each in as_labels(value) or [] if isinstance(each, int)]
    return []


def roles_by_order(arguments: Dict[str, Any], known: Dict[str, Role]) -> Dict[str, Role]:
    """For a function that the user named: a matrix or two sets of features, then ids, then cameras."""
    shapes = {name: _long_axes(value) for name, value in arguments.items() if not _RANK_LIST.fullmatch(name)}
    # `label1` and `label2` say the part but not the side.
    hints = {name: role_of(name) for name in arguments}
    known = {name: role for name, role in known.items() if role.side or [*hints.values()].count(role) == 1}
    roles = dict(known)
    if not any(role.part in (*RANKINGS, "features") for role in known.values()):
        matrices = [name for name, shape in shapes.items() if len(shape) > 1 and name not in known]
        scores = [Role("features", side) for side in SIDES] if len(matrices) > 1 else [Role("scores")]
        roles.update(zip(matrices, scores))
    sizes: Dict[Optional[str], int] = {}
    for name, role in roles.items():
        if role.part in (*MATRICES, "features") and len(shapes.get(name, ())) > 1:
            sizes.update(zip(SIDES if role.part in MATRICES else [role.side], shapes[name]))
    for name, shape in shapes.items():
        if len(shape) == 1 and name not in roles:
            hint = hints[name]
            free = [role for role in _USUAL_ORDER if role not in roles.values()]
            free = [role for role in free if hint is None or hint.part == role.part]
            # The length shows the side, wherever the sides differ in size.
            fitting = [role for role in free if sizes.get(role.side, shape[0]) == shape[0]]
            roles.update(zip([name], fitting or free))
    return roles


def roles_of_variables(variables: Dict[str, Any]) -> Dict[str, Role]:
    """For a named function that scores inline. Of two lists of labels with one role, the first has it."""
    names: Dict[Role, str] = {}
    for name, value in variables.items():
        role = role_of(name)
        if role is None:
            continue
        is_matrix = role.part in (*RANKINGS, "features")
        if role.part in ("num_query", "positives") or len(_long_axes(value)) == 1 + is_matrix:
            first = names.setdefault(role, name)
            if role.part in MATRICES and variables[first] is not value:
                raise DoesNotFit(f"both {first} and {name} may hold its {role.part}")
    return {name: role for role, name in names.items()}


def _long_axes(value: Any) -> List[int]:
    """The sizes above 1 in the shape of an array or a list."""
    if type(value) in (list, tuple) and value:
        return [len(value)] * (len(value) > 1) + _long_axes(value[0])
    return [size for size in shape_of(value) if size > 1] if is_array(value) else []


def evaluation_of(arguments: Dict[str, Any], roles: Dict[str, Role]) -> Evaluation:
    values = {role: arguments[name] for name, role in roles.items() if arguments.get(name) is not None}
    evaluation = Evaluation()
    for part in LABELS:
        for side, value in _by_side(values, part).items():
            labels = as_labels(value)
            if labels is None:
                raise DoesNotFit(f"its {side} {part} labels are not one value for each image")
            evaluation.tables[side][part] = labels
    evaluation.kind = next((kind for kind in RANKINGS if Role(kind) in values), "")
    if evaluation.kind:
        evaluation.ranking = _rows(values[Role(evaluation.kind)], evaluation.kind)
        queries, gallery = (len(evaluation.tables[side].get("id", ())) for side in SIDES)
        if (
            evaluation.kind in MATRICES
            and queries != gallery
            and shape_of(evaluation.ranking) == (gallery, queries)
        ):
            evaluation.ranking = evaluation.ranking.transpose(1, 0)
    else:
        features = _by_side(values, "features")
        evaluation.features = {side: _rows(value, f"{side} features") for side, value in features.items()}
    evaluation.shape = _shape(evaluation)
    if not all("id" in table for table in evaluation.tables.values()):
        evaluation.positives = _positives(values.get(Role("positives")), evaluation.shape[0])
        if evaluation.kind == "indices":
            # Nothing else says how large the gallery is.
            rows = [int(evaluation.ranking.max()), *(max(each) for each in evaluation.positives if each)]
            evaluation.shape = (evaluation.shape[0], max(evaluation.shape[1], max(rows) + 1))
    return evaluation


def _by_side(values: Dict[Role, Any], part: str) -> Dict[str, Any]:
    if all(Role(part, side) in values for side in SIDES):
        return {side: values[Role(part, side)] for side in SIDES}
    if Role(part) in values and Role("num_query") in values:
        joined, cut = values[Role(part)], int(values[Role("num_query")])
        return {"query": joined[:cut], "gallery": joined[cut:]}
    if Role(part) in values and not any(role.side for role in values):
        # As in (features, labels), one set is scored against itself.
        return dict.fromkeys(SIDES, values[Role(part)])
    return {}


def _rows(value: Any, what: str) -> Any:
    array = value if is_array(value) else to_numpy(value)
    if isinstance(array, np.ndarray):
        if array.dtype.kind not in "biuf":
            raise DoesNotFit(f"its {what} are not numbers")
        array = np.asarray(array)
    shape = shape_of(array)
    if len(shape) not in (1, 2) or 0 in shape:
        raise DoesNotFit(f"its {what} have shape {shape}")
    return array[None] if len(shape) == 1 else array


def _shape(evaluation: Evaluation) -> Tuple[int, int]:
    if evaluation.kind:
        queries, gallery = shape_of(evaluation.ranking)
        if evaluation.kind == "indices":
            # The lists may be cut short.
            gallery = max(gallery, len(evaluation.tables["gallery"].get("id", ())))
    elif evaluation.features:
        (queries, width), (gallery, other_width) = (shape_of(evaluation.features[side]) for side in SIDES)
        if width != other_width:
            raise DoesNotFit(f"its features are {width} wide for queries, and {other_width} for the gallery")
    else:
        raise DoesNotFit("it was given neither a matrix nor features for both sides")
    for side, size in zip(SIDES, (queries, gallery)):
        for part, labels in evaluation.tables[side].items():
            if len(labels) != size:
                raise DoesNotFit(
                    f"it has {len(labels)} {side} {part} labels for scores of {queries} x {gallery}"
                )
    return queries, gallery


def _positives(value: Any, queries: int) -> List[List[int]]:
    if value is None:
        raise DoesNotFit("it was given neither ids for both sides nor lists of positives")
    if len(value) < queries:
        raise DoesNotFit(f"it has {len(value)} lists of positives for {queries} queries")
    lists = (value[row] for row in range(queries))
    arrays = (to_numpy(sorted(each) if isinstance(each, set) else each).ravel() for each in lists)
    return [(np.flatnonzero(each) if each.dtype == bool else each.astype(int)).tolist() for each in arrays]
