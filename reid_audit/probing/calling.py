"""Finds a way of calling an evaluator that works, and calls it on every trial."""

import random
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from reid_audit.errors import InputError
from reid_audit.probing.parameters import WRAPPER, Binding, Role, bindings
from reid_audit.probing.returned import Item, items_of, mean_over_queries
from reid_audit.probing.trials import Trial, crafted_trials, unit
from reid_audit.reading.vocabulary import MATRICES, SCORES

Record = dict[str, Any]


@dataclass(frozen=True)
class _Types:
    scores: str = "float32"
    labels: str = "int64"
    scores_as_tensors: bool = False
    labels_as_tensors: bool = False


_ARRAYS = [_Types(), _Types("float64"), _Types(labels="int32"), _Types("float64", "int32")]
_TENSORS = [_Types(scores_as_tensors=True), _Types(scores_as_tensors=True, labels_as_tensors=True)]


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    binding: Binding
    types: _Types
    per_query: bool

    @property
    def unit_features(self) -> bool:
        """layumi's callers normalise first; and features beside a matrix must agree with it."""
        return self.per_query or not self.binding.parts.isdisjoint(MATRICES)

    def __call__(self, trial: Trial) -> list[Item]:
        # Single-shot evaluators draw from the global generators.
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        if not self.per_query:
            return self._once(trial, slice(None))
        return mean_over_queries([self._once(trial, row) for row in range(trial.shape[0])])

    def _once(self, trial: Trial, rows: int | slice) -> list[Item]:
        positional = [self._argument(each, trial, rows) for each in self.binding.positional]
        keywords = {name: self._argument(each, trial, rows) for name, each in self.binding.keywords.items()}
        return items_of(self.function(*positional, **keywords))

    def _argument(self, role: Any, trial: Trial, rows: int | slice) -> Any:
        if not isinstance(role, Role):
            return role
        if role.part == "num_query":
            return trial.shape[0]
        if role.part in MATRICES:
            values = 1 - trial.distances if role.part == "similarities" else trial.distances
        else:
            values = getattr(trial, role.side or "both")[role.part]
            values = unit(values) if role.part == "features" and self.unit_features else values
        values = values if role.side == "gallery" else values[rows]
        types, is_score = self.types, role.part in SCORES
        # Always a copy, since evaluators write to their arguments.
        values = values.astype(types.scores if is_score else types.labels)
        as_tensor = types.scores_as_tensors if is_score else types.labels_as_tensors
        return import_module("torch").as_tensor(values) if as_tensor else values


def observe(function: Callable[..., Any], source: str) -> Iterator[Record]:
    """How it was called, then what it returned or raised on each trial."""
    call = _working_call(function, source)
    yield {
        "arguments": [str(each) for each in call.binding.arguments],
        "parts": sorted(call.binding.parts),
        "ranks": call.binding.ranks,
        "one_set": call.binding.one_set,
        "per_query": call.per_query,
        "unit_features": call.unit_features,
    }
    for trial in crafted_trials(call.binding.one_set):
        try:
            yield {"items": call(trial)}
        except (Exception, SystemExit) as problem:
            yield {"failure": f"raises {described(problem)}"}


def _working_call(function: Callable[..., Any], source: str) -> _Call:
    ways = bindings(function, source)
    trials = crafted_trials(ways[0].one_set)
    # On a square input, NumPy's broadcasting lets a per-query evaluator swallow all the queries at once.
    oblong = next((trial for trial in trials if not trial.is_square), trials[0])
    may_loop = Role("id", "query") in ways[0].arguments
    kinds = [_ARRAYS, _TENSORS] if find_spec("torch") else [_ARRAYS]
    attempts = [
        (_Call(function, binding, types, per_query), trial)
        for trial, modes in ((oblong, (False, True) if may_loop else (False,)), (trials[0], (False,)))
        for kind in kinds
        for per_query in modes
        for types in kind
        for binding in ways
    ]
    problems = []
    for call, trial in attempts:
        try:
            call(trial)
        except (Exception, SystemExit) as problem:
            problems.append(problem)
        else:
            return call
    furthest = max(problems, key=lambda problem: [frame.lineno or 0 for frame in _user_frames(problem)])
    torch_hint = "" if _TENSORS in kinds else " If it needs tensors, install torch beside reid-audit."
    raise InputError(
        source,
        f"called with ({', '.join(map(str, ways[0].arguments))}), it raises {described(furthest)}",
        f"Fix that if it is a bug.{torch_hint} If it takes other arguments, probe {WRAPPER}.",
    )


def _user_frames(problem: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(problem.__traceback__)
    ours = (str(Path(__file__).parent), "<frozen")
    theirs = [
        frame for frame in frames if not frame.filename.startswith(ours) and "importlib" not in frame.filename
    ]
    return [frame for frame in theirs if frame.filename == theirs[0].filename]


def described(problem: BaseException) -> str:
    """One line, with the last place in the user's file that it passed through."""
    place = "".join(f" at {Path(each.filename).name}:{each.lineno}" for each in _user_frames(problem)[-1:])
    text = " ".join(str(problem).split())[:300]
    return f"{type(problem).__name__}{place}{': ' * bool(text)}{text}"
