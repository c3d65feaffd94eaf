"""Picks the top-level statements of a file that one function needs.

Evaluators often stand in scripts, whose other statements would train a model or write files.
"""

import ast
import dis
import re
from types import CodeType
from typing import Any, Dict, Iterator, List, Set, Tuple

IMPORTS = (ast.Import, ast.ImportFrom)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_CHANGING_METHOD = re.compile(r"append|extend|insert|update|pop|remove|clear|(add|set|register|merge).*")
# Any import may depend on `sys.path` and `os.environ`, and any name may come from a star import.
_ALWAYS_NEEDED = {"sys.path", "os.environ", "*"}
_STORES = ("STORE_NAME", "STORE_GLOBAL")


class Statement:
    """A top-level statement, compiled alone."""

    def __init__(self, node: ast.stmt, futures: List[ast.stmt], path: str) -> None:
        self.node = node
        self.code = compile(
            ast.Module(body=[*futures, node], type_ignores=[]), path, "exec", dont_inherit=True
        )
        self.reads = _names(self.code, ("LOAD_NAME", "LOAD_GLOBAL"))
        stored = {each.argval for each in dis.get_instructions(self.code) if each.opname in _STORES}
        self.binds = stored - {alias.name for each in futures for alias in getattr(each, "names", [])}
        # The names that it binds or changes in place. `needed_for` fills it in.
        self.changes: Set[str] = set()


def statements_of(source: bytes, path: str) -> List[Statement]:
    tree = ast.parse(source, path)
    for node in ast.walk(tree):
        # `x: torch.Tensor` is no reason to need torch.
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    futures = [node for node in tree.body if getattr(node, "module", None) == "__future__"]
    return [Statement(node, futures, path) for node in tree.body if node not in futures]


def needed_for(name: str, statements: List[Statement]) -> List[Statement]:
    """The statements that define or change `name`, and those for every name that they read in turn."""
    statements = [each for each in statements if not is_main_block(each.node)]
    functions = {each.node.name: each for each in statements if isinstance(each.node, ast.FunctionDef)}
    modules = {name for each in statements if isinstance(each.node, ast.Import) for name in each.binds}
    for each in statements:
        # A training loop that calls `torch.add` or `np.setdiff1d` does not change those libraries.
        each.changes = each.binds | (_changed_by(each, functions) - _unpatched(modules, each))
    names = {name} | _ALWAYS_NEEDED
    while True:
        needed = [each for each in statements if each.changes & names]
        more = names.union(*(each.reads for each in needed))
        if more & {"globals", "eval"}:
            more.update(*(each.binds for each in statements if isinstance(each.node, IMPORTS + DEFINITIONS)))
        if more == names:
            return needed
        names = more


def is_main_block(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and "'__main__'" in ast.dump(node.test) and not node.orelse


def _unpatched(modules: Set[str], statement: Statement) -> Set[str]:
    """The modules, except one that the statement assigns to, as `np.float = float` does."""
    return modules.difference(*map(_changed_in_place, getattr(statement.node, "targets", [])))


def _changed_by(statement: Statement, functions: Dict[str, Statement]) -> Set[str]:
    changed: Set[str] = set()
    for node in _run_at_once(statement.node):
        changed |= _changed_in_place(node)
        # `configure(...)` and `@register` change whatever those functions change.
        called = [node.func] if isinstance(node, ast.Call) else getattr(node, "decorator_list", [])
        for function in filter(None, (functions.get(getattr(each, "id", "")) for each in called)):
            inside = {name for each in ast.walk(function.node) for name in _changed_in_place(each)}
            changed |= (inside & function.reads) | _names(function.code, ("STORE_GLOBAL",))
    return changed


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    """Every part of a statement, except the bodies of the functions and classes that it defines."""
    yield node
    for child in node.decorator_list if isinstance(node, DEFINITIONS) else ast.iter_child_nodes(node):
        yield from _run_at_once(child)


def _changed_in_place(node: Any) -> Set[str]:
    """`OPTIONS` for `OPTIONS["k"] = 5` and for `OPTIONS.update(k=5)`."""
    if isinstance(node, ast.alias):
        return {"*"} if node.name == "*" else set()
    is_store = isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load)
    if not is_store and not (isinstance(node, ast.Attribute) and _CHANGING_METHOD.fullmatch(node.attr)):
        return set()
    path: List[str] = []
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        path.insert(0, getattr(node, "attr", ""))
        node = node.value
    root = getattr(node, "id", "")
    return {f"{root}.{path[0]}"} if root in ("sys", "os") else {root}


def _names(code: CodeType, operations: Tuple[str, ...]) -> Set[str]:
    found = {each.argval for each in dis.get_instructions(code) if each.opname in operations}
    return found.union(*(_names(each, operations) for each in code.co_consts if isinstance(each, CodeType)))
