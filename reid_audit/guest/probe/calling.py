"""Finds a way of calling an evaluator that works, and calls it on every case."""

import dis
import io
import random
import sys
import time
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from types import CodeType
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence, Set

import numpy as np

from ..evaluators import MATRICES, RANKINGS, Role
from ..libraries import is_installed
from ..returned import Item, cut, items_of, mean_over_queries
from .cases import FEATURES, MATRIX, MAX_RANK, ONE_SET, Case, unit
from .parameters import IS_QUERY, NUM_QUERY, WRAPPER, Batch, Binding, RankLimit, spelled
from .plans import FEEDING_METHOD, Plan, parameter_names, plans_for
from .problems import USE_THEIR_PYTHON, Refusal, StandIn, described, user_frames

Record = Dict[str, Any]
USUAL_RANKS = (1, 5, 10, 20)
_BATCH_SIZE = 64
_LONGEST_LIST = 3000
# The large cases together hold about this many times the work of the first case.
_LARGE_WORK = 50
_ALL = slice(None)


class _Types(NamedTuple):
    scores: str = "float32"
    labels: str = "int64"
    scores_as_tensors: bool = False
    labels_as_tensors: bool = False


_ARRAYS = [_Types(), _Types("float64"), _Types(labels="int32"), _Types("float64", "int32")]
_TENSORS = [_Types(scores_as_tensors=True), _Types(scores_as_tensors=True, labels_as_tensors=True)]


class _Caller(NamedTuple):
    plan: Plan
    types: _Types
    per_query: bool
    # How a rank limit is given: as a "number" (or as its default), a "list" or an "array".
    rank_form: str
    # Whether each person has one outfit. If not, each image has its own.
    one_outfit: bool

    @property
    def unit_features(self) -> bool:
        """Whether to pass unit features.

        layumi's callers do, and features beside a matrix must agree with it.
        """
        return self.per_query or any(each.part in RANKINGS for each in self.plan.roles)

    def figures(self, case: Case) -> Record:
        # Single-shot evaluators draw from the global generators.
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        printed = io.StringIO()
        with redirect_stdout(printed):
            if self.per_query:
                items = mean_over_queries([self._evaluate(case, row) for row in range(case.shape[0])])
            else:
                items = self._evaluate(case, _ALL)
        plain = [(each.key, each.numbers.tolist()) for each in items]
        return {"items": plain} if items or self.per_query else {"printed": printed.getvalue()[-4000:]}

    def _evaluate(self, case: Case, rows: Any) -> List[Item]:
        target, start, steps = self.plan
        result = made = self._call(target, start, case, rows) if start else target.__new__(target)
        for method, binding in steps:
            is_fed = FEEDING_METHOD.fullmatch(method) and not any(
                each.side or each.part in RANKINGS for each in binding.roles
            )
            for batch in _batches(case) if is_fed else [rows]:
                result = self._call(getattr(made, method), binding, case, batch)
        return cut(items_of(result), _LONGEST_LIST)

    def _call(self, function: Any, binding: Binding, case: Case, rows: Any) -> Any:
        positional = [self.argument(each, case, rows) for each in binding.positional]
        keywords = {name: self.argument(each, case, rows) for name, each in binding.keywords.items()}
        return function(*positional, **keywords)

    def argument(self, wanted: Any, case: Case, rows: Any = _ALL) -> Any:
        if isinstance(wanted, Batch):
            parts = [self.argument(each, case, rows) for each in wanted.roles]
            return dict(zip(wanted.keys, parts)) if wanted.keys else tuple(parts)
        if isinstance(wanted, RankLimit):
            return _rank_limit(wanted.default, self.rank_form)
        if not isinstance(wanted, Role):
            return wanted
        if wanted == NUM_QUERY:
            return case.shape[0]
        if wanted == IS_QUERY:
            is_query = np.arange(sum(case.shape)) < case.shape[0]
            return is_query if rows is _ALL else bool(is_query[rows][0])
        if wanted.part == "positives":
            return [np.flatnonzero(case.gallery["id"] == each) for each in case.query["id"]][rows]
        values = self._values(wanted, case)[_ALL if wanted.side == "gallery" else rows]
        if wanted.part == "image":
            return values.tolist()
        is_score = wanted.part in (*MATRICES, "features")
        # Always a copy, since evaluators write to their arguments.
        values = values.astype(self.types.scores if is_score else self.types.labels)
        is_label = not is_score and wanted.part != "indices"
        as_tensor = self.types.labels_as_tensors if is_label else self.types.scores_as_tensors
        return _tensor(values) if as_tensor else values

    def _values(self, role: Role, case: Case) -> Any:
        if role.part in RANKINGS:
            return case.matrix(role.part)
        if role.part == "image":
            labels = zip(*(case.column(part, role.side) for part in ("id", "camera", "clothes")))
            return np.array(["{:04}_c{}s1_{:06}_00.jpg".format(*each) for each in labels])
        if role.part == "clothes" and self.one_outfit and not case.shares_clothes:
            return case.column("id", role.side)
        values = case.column(role.part, role.side)
        return unit(values) if role.part == "features" and self.unit_features else values


def _tensor(values: Any) -> Any:
    torch = import_module("torch")
    if not torch.cuda.is_available():
        torch.Tensor.cuda = lambda tensor, *arguments, **options: tensor
    return torch.from_numpy(np.asarray(values))


def _batches(case: Case) -> Iterator[slice]:
    """All the images, queries first. No batch holds both sides."""
    queries, gallery = case.shape
    for first, end in [(0, queries)] if case.one_set else [(0, queries), (queries, queries + gallery)]:
        for start in range(first, end, _BATCH_SIZE):
            yield slice(start, min(start + _BATCH_SIZE, end))


def _rank_limit(default: Any, form: str) -> Any:
    is_number = isinstance(default, int)
    if form == "number":
        return MAX_RANK if default is None or (is_number and default > MAX_RANK) else default
    ranks = list(USUAL_RANKS if default is None or is_number else default)
    return ranks if form == "list" else np.array(ranks)


def observe(
    target: Any,
    cases_for: Callable[[str], Sequence[Case]],
    method: Optional[str] = None,
    settings: Optional[Dict[str, Any]] = None,
    seconds: float = float("inf"),
) -> Iterator[Record]:
    """How it was called, and then what it returned or raised on each case."""
    plans = plans_for(target, method, settings or {})
    roles = plans[0].roles
    form = MATRIX if any(each.part in RANKINGS for each in roles) else FEATURES
    if plans[0].one_set:
        form = ONE_SET
    cases = cases_for(form)
    caller = _working_caller(plans, cases)
    limits = [
        caller.argument(each, cases[0]) for each in caller.plan.arguments if isinstance(each, RankLimit)
    ]
    yield {
        "form": form,
        "arguments": [_spelled(caller, each, cases[0]) for each in caller.plan.arguments],
        "parts": sorted({each.part for each in roles}),
        "ranks": [
            int(k) for each in limits[:1] for k in np.ravel(each) if isinstance(k, np.integer) and k > 0
        ],
        "methods": [step.method for step in caller.plan.steps],
        "parameters": parameter_names(caller.plan),
        "per_query": caller.per_query,
        "unit_features": caller.unit_features,
    }
    first_took = 0.0
    first_small = next(case for case in cases if case.shape[1] < MAX_RANK)
    for case in cases:
        started = time.process_time()
        try:
            if case.is_large and first_took * _LARGE_WORK > seconds / 4:
                yield {"too_slow": True}
            else:
                yield _with_floors(caller, case) if case is first_small else caller.figures(case)
        except Refusal:
            raise
        except (Exception, SystemExit) as problem:
            yield {"failure": f"raises {described(problem)}"}
        first_took = first_took or time.process_time() - started


def _spelled(caller: _Caller, argument: Any, case: Case) -> str:
    if isinstance(argument, (Role, StandIn)):
        return spelled(argument) if isinstance(argument, Role) else "unused"
    return str(caller.argument(argument, case))


def _working_caller(plans: List[Plan], cases: Sequence[Case]) -> _Caller:
    plan = plans[0]
    # On a square input, NumPy's broadcasting lets a per-query evaluator take all the queries at once.
    oblong = next((case for case in cases if not case.is_square), cases[0])
    may_loop = Role("id", "query") in plan.roles and len(plan.steps) < 2
    kinds = [_ARRAYS, _TENSORS] if "torch" in sys.modules or find_spec("torch") else [_ARRAYS]
    has_limit = any(isinstance(each, RankLimit) for each in plan.arguments)
    rank_forms = ["number", "list", "array"] if has_limit else ["number"]
    outfits = [False, True] if any(each.part == "clothes" for each in plan.roles) else [False]
    attempts = [
        (_Caller(each, types, per_query, rank_form, one_outfit), case)
        for case, loops in ((oblong, [False, True] if may_loop else [False]), (cases[0], [False]))
        for kind, per_query in product(kinds, loops)
        for types, each, rank_form, one_outfit in product(kind, plans, rank_forms, outfits)
    ]
    problems: List[BaseException] = []
    without_matches: List[_Caller] = []
    for caller, case in attempts:
        if without_matches and case is not oblong:
            break
        try:
            record = caller.figures(case)
        except (Exception, SystemExit) as problem:
            problems.append(problem)
            continue
        # A wrong call may find no match instead of raising: old NumPy compares unequal shapes as False.
        if record.get("printed") or any(np.any(np.asarray(each) > 0) for _, each in record.get("items", [])):
            return caller
        without_matches.append(caller)
    if without_matches:
        return without_matches[0]

    furthest = max(problems, key=lambda problem: [frame.lineno or 0 for frame in user_frames(problem)])
    refusal = next((each for each in (furthest, *problems) if isinstance(each, Refusal)), None)
    arguments = ", ".join(_spelled(attempts[0][0], each, cases[0]) for each in plan.arguments)
    remedy = f"Fix that if it is a bug. If it takes other arguments, use --set or probe {WRAPPER}."
    if isinstance(furthest, ImportError):
        remedy = USE_THEIR_PYTHON
    elif _TENSORS not in kinds:
        remedy = f"If it takes tensors, give --python the path of a Python that has torch. {remedy}"
    raise refusal or Refusal(f"called with ({arguments}), it raises {described(furthest)}", remedy)


def _with_floors(caller: _Caller, case: Case) -> Record:
    """The figures, and whether the code rounds down. Only that tells floored AP from all-shots rank-1."""
    ran: Set[CodeType] = set()
    sys.setprofile(lambda frame, event, argument: ran.add(frame.f_code))
    try:
        record = caller.figures(case)
    finally:
        sys.setprofile(None)
    floors = any(
        "FLOOR_DIVIDE" in each.opname or each.argrepr in ("//", "//=", "floor", "floor_divide")
        for code in ran
        if not is_installed(code.co_filename)
        for each in dis.get_instructions(code)
    )
    return dict(record, floors=floors)
