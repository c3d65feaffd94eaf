"""Imports the user's function as their own code would. This runs their code, so only the worker uses it."""

import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from reid_audit.errors import InputError
from reid_audit.probing.calling import described
from reid_audit.support.wording import listing

# Most toolboxes were written before NumPy dropped these names.
_FORMER_NUMPY = {
    "float": float,
    "int": int,
    "object": object,
    "in1d": lambda values, *others, **options: np.isin(np.ravel(values), *others, **options),
}


def load(file: str, name: str, remarks: list[str]) -> Callable[..., Any]:
    """`file` is a path, or else the name of a module."""
    path = Path(file).expanduser().absolute()
    is_module_name = all(map(str.isidentifier, file.split("."))) and not file.endswith((".py", ".so", ".pyd"))
    if not path.is_file() and not is_module_name:
        cause = "it is a folder" if path.is_dir() else "there is no such file"
        raise InputError(file, cause, "Give the file that defines the evaluator, as in metrics.py:evaluate.")
    if path.is_file() and not path.name.endswith((".py", *EXTENSION_SUFFIXES)):
        raise InputError(
            file, "it is not a Python module", "Give a .py file, or an extension built for this Python."
        )
    vars(np).update(_FORMER_NUMPY | vars(np))
    sys.argv = [file]
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = _from_file(path.resolve(), name, remarks) if path.is_file() else import_module(file)
    except (Exception, SystemExit) as problem:
        remedy = (
            "Run reid-audit in the environment, and from the folder, in which you run this code."
            if isinstance(problem, ImportError)
            else 'Fix that, or put the file\'s top-level code under `if __name__ == "__main__":`.'
        )
        raise InputError(file, f"importing it raises {described(problem)}", remedy) from problem

    found: Any = module
    for attribute in name.split("."):
        found = getattr(found, attribute, None)
    if not callable(found) or inspect.isclass(found):
        functions = [key for key, each in vars(module).items() if inspect.isroutine(each) and key[0] != "_"]
        remedy = (
            f"Name one of: {listing(functions, 12)}." if functions else "Name a function that it defines."
        )
        raise InputError(file, f"it has no function {name}", remedy)
    function: Callable[..., Any] = found
    return function


def _from_file(path: Path, name: str, remarks: list[str]) -> ModuleType:
    root = next(folder for folder in path.parents if not (folder / "__init__.py").is_file())
    try:
        return _under(root, path, name, remarks)
    except ImportError as problem:
        if "relative import" not in str(problem):
            raise
    # A package needs no __init__.py.
    return _under(Path.cwd() if Path.cwd() in root.parents else root.parent, path, name, remarks)


def _under(root: Path, path: Path, name: str, remarks: list[str]) -> ModuleType:
    sys.path.insert(0, str(root))
    # Last, or a package's own logging.py or utils.py would hide the real ones.
    sys.path.append(str(path.parent))
    packages = path.parent.relative_to(root).parts
    for depth in range(1, len(packages) + 1):
        package = ".".join(packages[:depth])
        try:
            import_module(package)
        except Exception as problem:
            # A toolbox's __init__.py imports its models and trainers, which the evaluator seldom needs.
            bare = ModuleSpec(package, None, is_package=True)
            bare.submodule_search_locations = [str(root.joinpath(*packages[:depth]))]
            sys.modules[package] = module_from_spec(bare)
            remarks.append(
                f"The __init__.py of {package} was passed over, as it raises {described(problem)}."
            )

    dotted = ".".join([*packages, path.name.partition(".")[0]])
    if packages and dotted in sys.modules:
        return sys.modules[dotted]
    spec = spec_from_file_location(dotted, path)
    assert spec is not None
    assert spec.loader is not None
    module = module_from_spec(spec)
    sys.modules.setdefault(dotted, module)
    try:
        spec.loader.exec_module(module)
    except FileNotFoundError as problem:
        # Scripts such as layumi's define the function, then go on to score a file of their own.
        if not hasattr(module, name):
            raise
        remarks.append(f"The file's top-level code stopped after defining {name}, with {described(problem)}.")
    return module
