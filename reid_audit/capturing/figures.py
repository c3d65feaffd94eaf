"""Says which of the numbers that an evaluator returned is which metric. The scores play no part in that."""

import ast
import math
import re
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

from reid_audit.capturing.calls import Call
from reid_audit.guest.recording.figures import Summary
from reid_audit.metrics.definitions import metric_name, rank_of
from reid_audit.metrics.spellings import VARIABLE_NAMES

_CURVE = "curve"
_CLAIMED_RANKS = (1, 5, 10, 20)
# A shorter list may hold chosen ranks, such as 1, 5 and 10.
_SHORTEST_WHOLE_CURVE = 7
_IDLE_WORDS = re.compile(r"^(val|valid|validation|test|eval|reid|all|mean|avg|new)[\W_]|[\W_]?acc(uracy)?$")
_SPELLINGS = {
    _CURVE: r"(cmcs?|ranks|recalls)(curve|scores?)?|curve",
    **VARIABLE_NAMES,
}
_PERCENT = 100


def with_figures(call: Call) -> Call:
    names = _names_in_source(call.file, call.line, *call.chain[0])
    figures: dict[str, float] = {}
    unnamed, has_curve = [], False
    for item in call.items:
        spellings = [item["key"]] if item["key"] else names.get(item["place"], [])
        if len(call.items) == 1 and not item["key"]:
            spellings = [*spellings, call.function]
        meaning = next(filter(None, map(_meaning, spellings)), None)
        if item.get("rises") and meaning not in ("mAP", "mINP") and not has_curve:
            figures |= _ranks(item, call.ranks)
            has_curve = True
        elif meaning and meaning != _CURVE and meaning not in figures:
            figures[meaning] = _number(item)
        elif _may_be_a_mean(item, call) and _number(item) not in figures.values():
            unnamed.append(item)
    if has_curve and "mAP" not in figures and unnamed and not unnamed[0]["key"]:
        # The first unnamed number beside a curve is usually mAP. Later ones may be a time or a loss.
        figures["mAP"] = _number(unnamed.pop(0))
    figures = {name: value for name, value in figures.items() if math.isfinite(value) and value >= 0}
    return replace(call, figures=_written(_as_fractions(figures), call.shape[0]), unnamed=len(unnamed))


def _number(item: Summary) -> float:
    """A list holds one value for each query."""
    return float(item.get("mean", item["values"][0]))


def _may_be_a_mean(item: Summary, call: Call) -> bool:
    """Whole numbers above 1 are counts."""
    number = _number(item)
    return (
        0 <= number <= _PERCENT and item.get("size", 1) <= call.shape[0] and (number <= 1 or number % 1 > 0)
    )


def _meaning(spelling: str) -> str | None:
    word = re.sub(r"[\s_]", "", _IDLE_WORDS.sub("", spelling.rpartition("/")[2].lower()))
    if point := re.fullmatch(r"\w*cmc\w*(\[\D+\])?\[(0|4|9|19)\]", word):
        return f"rank-{int(point[2]) + 1}"
    known = (metric for metric, pattern in _SPELLINGS.items() if re.fullmatch(pattern, word))
    return metric_name(f"rank-{word}" if word.isdecimal() else word) or next(known, None)


def _ranks(curve: Summary, listed: list[int]) -> dict[str, float]:
    values = curve["values"]
    if len(listed) == curve["size"]:
        return {f"rank-{rank}": value for rank, value in zip(listed, values, strict=False)}
    ranks = _CLAIMED_RANKS if len(values) >= _SHORTEST_WHOLE_CURVE else (1,)
    return {f"rank-{rank}": values[rank - 1] for rank in ranks if rank <= len(values)}


def _as_fractions(figures: dict[str, float]) -> dict[str, float]:
    if max(figures.values(), default=0) <= 1.001:
        return figures
    ranks = [value for name, value in figures.items() if rank_of(name)]
    # Some evaluators give the ranks in percent and mAP as a fraction, or the reverse.
    has_fractional_ranks = max(ranks, default=0) <= 1.001
    has_fractional_map = figures.get("mAP", 0) <= 1.001 and min(ranks, default=0) > 20
    is_fraction = {name: has_fractional_ranks if rank_of(name) else has_fractional_map for name in figures}
    return {name: value if is_fraction[name] else value / _PERCENT for name, value in figures.items()}


def _written(fractions: dict[str, float], queries: int) -> dict[str, str]:
    """The figures in percent, with three decimals unless the evaluator has rounded them to fewer."""

    def are_multiples_of(step: float) -> bool:
        return all(abs(math.remainder(value, step)) < 1e-7 for value in fractions.values())

    rounded = (decimals for decimals in (0, 1, 2) if are_multiples_of(10.0 ** -(decimals + 2)))
    # 3 queries of 4 give a round figure without any rounding.
    decimals = 3 if are_multiples_of(1 / queries) else next(rounded, 3)
    return {name: f"{_PERCENT * value:.{decimals}f}%" for name, value in fractions.items()}


@cache
def _names_in_source(file: str, line: int, caller: str, call_line: int) -> dict[int, list[str]]:
    """By place in the returned tuple: what the `return` statement and the caller's variables call it."""
    returned = [
        last.value
        for node in _nodes(file)
        if isinstance(node, ast.FunctionDef)
        and line in (node.lineno, *(each.lineno for each in node.decorator_list))
        for last in node.body[-1:]
        if isinstance(last, ast.Return) and last.value
    ]
    assigned = [
        node.targets[0]
        for node in _nodes(caller)
        if isinstance(node, ast.Assign)
        and isinstance(node.value, ast.Call)
        and node.lineno <= call_line <= (node.end_lineno or 0)
    ]
    names: dict[int, list[str]] = {}
    for node in (*returned, *assigned):
        for place, element in enumerate(node.elts if isinstance(node, ast.Tuple | ast.List) else [node]):
            names.setdefault(place, []).append(_variable_in(element))
    return names


def _nodes(file: str) -> list[ast.AST]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(Path(file).read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return []


def _variable_in(node: ast.expr) -> str:
    """`cmc[0]` for `float(cmc[0]) * 100`, and `aps` for `np.mean(aps)`."""
    if isinstance(node, ast.BinOp):
        return _variable_in(node.right if isinstance(node.left, ast.Constant) else node.left)
    if isinstance(node, ast.Call) and node.args:
        return _variable_in(node.args[0])
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return _variable_in(node.func.value)
    return "" if isinstance(node, ast.Constant) else ast.unparse(node).removeprefix("self.")
