"""Loads the user's evaluator. An import that fails is an error only if the evaluator uses what it imports."""

import ast
import inspect
import os
import sys
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, List, Optional, Tuple

import numpy as np

from ..libraries import is_installed
from .problems import USE_THEIR_PYTHON, Refusal, StandIn, described
from .statements import DEFINITIONS, IMPORTS, Statement, is_main_block, needed_for, statements_of

# Most toolboxes were written before NumPy dropped these names.
_FORMER_NUMPY = {
    "bool": bool,
    "float": float,
    "int": int,
    "object": object,
    "in1d": lambda values, *others, **options: np.isin(np.ravel(values), *others, **options),
}


def load(file: str, name: str, project: str, remarks: List[str]) -> Tuple[Any, Optional[str]]:
    """The function, or the class with the name of its method if one was named. `file` may name a module."""
    for former, value in _FORMER_NUMPY.items():
        vars(np).setdefault(former, value)
    sys.argv = [file]
    sys.path.insert(0, project)
    first, *rest = name.split(".")
    try:
        module = _module(file, first, Path(project), remarks)
    except Refusal:
        raise
    except (Exception, SystemExit) as problem:
        raise Refusal(f"importing it raises {described(problem)}", USE_THEIR_PYTHON) from problem

    owner, found = None, getattr(module, first, None)
    for attribute in rest:
        owner, found = found, getattr(found, attribute, None)
    if isinstance(found, StandIn):
        raise found.refusal_on_use
    if not callable(found):
        raise Refusal(f"it has no function {name}", "Name one that it defines, or give the file alone.")
    is_method = inspect.isclass(owner) and inspect.isfunction(inspect.getattr_static(owner, rest[-1]))
    return (owner, rest[-1]) if is_method else (found, None)


def _module(file: str, name: str, project: Path, remarks: List[str]) -> ModuleType:
    if not os.path.isfile(file):
        return import_module(file)
    path = Path(file).resolve()
    if path.name.endswith(tuple(EXTENSION_SUFFIXES)):
        spec: Any = spec_from_file_location(path.name.partition(".")[0], str(path))
        compiled = module_from_spec(spec)
        spec.loader.exec_module(compiled)
        return compiled

    statements = statements_of(path.read_bytes(), str(path))
    needed = needed_for(name, statements)
    module = _empty_module(path, statements, project)
    importer = _ForgivingImporter(str(module.__package__))
    sys.meta_path.insert(0, importer)
    importer.run(needed, module, forgives_all=True)
    sys.meta_path.remove(importer)
    # If its package has imported the whole file, that copy is the one that registries know.
    whole = sys.modules.get(f"{module.__package__}.{path.stem}")
    module = whole if whole and hasattr(whole, name) else module
    if not hasattr(module, name):
        defined = [each.node.name for each in statements if isinstance(each.node, DEFINITIONS)]
        if defined:
            raise Refusal(f"it has no function {name}", f"Name one of: {', '.join(defined[:20])}.")
    if importer.missing:
        missing = ", ".join(sorted(set(importer.missing)))
        remarks.append(f"These could not be imported, and the evaluator did not use them: {missing}.")
    if any(_is_script_code(each.node) for each in statements if each not in needed):
        remarks.append("Top-level code that the evaluator does not depend on was not run.")
    return module


def _is_script_code(node: ast.stmt) -> bool:
    calls = any(isinstance(each, ast.Call) for each in ast.walk(node))
    return calls and not isinstance(node, DEFINITIONS) and not is_main_block(node)


def _empty_module(path: Path, statements: List[Statement], project: Path) -> ModuleType:
    """A module in the file's package. Also puts the folders that it may import from on `sys.path`."""
    folders = list(path.parents)
    depth = next(depth for depth, folder in enumerate(folders) if not (folder / "__init__.py").is_file())
    # A package needs no __init__.py, so relative imports also show how deep the file lies.
    levels = [getattr(node, "level", 0) or 0 for each in statements for node in ast.walk(each.node)]
    depth = min(max([depth, *levels]), len(folders) - 1)
    sys.path.insert(0, str(folders[depth]))
    # These come last, or a package's own logging.py or utils.py would hide the real ones.
    top = next((folder for folder in folders if folder == project or (folder / ".git").exists()), path.parent)
    sys.path += map(str, folders[: folders.index(top) + 1])

    package = ".".join(folder.name for folder in reversed(folders[:depth]))
    # It holds only part of the file, so it must not answer to the file's real name.
    module = ModuleType(f"{path.stem}_as_probed")
    module.__file__, module.__package__ = str(path), package
    sys.modules[module.__name__] = module
    return module


class _ForgivingImporter:
    """Runs the project's modules one statement at a time, and gives stand-ins for what fails to import."""

    def __init__(self, package: str) -> None:
        self._package = package
        self.missing: List[str] = []
        self._is_on = False

    def find_spec(self, name: str, path: Any, target: Any = None) -> Optional[ModuleSpec]:
        # For the user, the evaluator's own packages were imported before any `try` of its file.
        is_own_package = f"{self._package}.".startswith(f"{name}.")
        is_fallback = isinstance(sys.exc_info()[1], ImportError)
        spec = PathFinder.find_spec(name, path) if self._is_on or is_own_package or is_fallback else None
        if spec is None or type(spec.loader) is not SourceFileLoader or is_installed(str(spec.origin)):
            return None
        origin, loader = str(spec.origin), spec.loader
        statements = statements_of(loader.get_data(origin), origin)
        vars(loader)["exec_module"] = lambda module: self.run(statements, module, forgives_all=False)
        return spec

    def run(self, statements: List[Statement], module: ModuleType, forgives_all: bool) -> None:
        was_on = self._is_on
        for statement in statements:
            # An import under `try` must fail as it does for the user, so that their fallback runs.
            self._is_on = not any(isinstance(each, ast.Try) for each in ast.walk(statement.node))
            try:
                exec(statement.code, vars(module))
            except (Exception, SystemExit) as problem:
                is_import = isinstance(statement.node, IMPORTS) or isinstance(problem, (ImportError, Refusal))
                if not (forgives_all or is_import):
                    raise
                self._give_stand_ins(statement, module, problem)
            finally:
                self._is_on = was_on

    def _give_stand_ins(self, statement: Statement, module: ModuleType, problem: BaseException) -> None:
        if isinstance(statement.node, IMPORTS):
            self.missing += [getattr(problem, "name", None) or each for each in sorted(statement.binds)]
        # Python 3.6 takes a stand-in for a base class without asking it.
        bases = [vars(module).get(name) for name in statement.reads if isinstance(problem, TypeError)]
        problem = next((each.refusal_on_use for each in bases if isinstance(each, StandIn)), problem)
        for name in statement.binds or statement.changes:
            remedy = USE_THEIR_PYTHON if isinstance(problem, ImportError) else "Fix that, and probe it again."
            refusal = Refusal(f"it needs {name}, and loading that raises {described(problem)}", remedy)
            vars(module)[name] = StandIn(problem if isinstance(problem, Refusal) else refusal)
