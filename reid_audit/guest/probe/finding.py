"""Finds the evaluators in a folder by reading its source. Nothing is imported or run."""

import ast
import os
import re
from typing import Any, Dict, Iterator, List

from ..evaluators import Role, is_evaluator, roles_of, takes_evaluators_arguments
from .plans import FEEDING_METHOD, FINAL_METHODS
from .problems import USE_THEIR_PYTHON

_NOT_THE_PROJECT = ("site-packages", "dist-packages", "node_modules", "__pycache__")
# Pictures of ranked lists, losses and tests take the same parameters as evaluators.
_OTHER_JOB = re.compile(r"(?i)^(?!eval).*(^test_|vis(ual|_)|plot|draw|show|display|save|loss|mining|miner)")
_OTHER_FILE = re.compile(r"(?i)(visuali[sz]|plot|demo)(?!.*eval)")
_SIGNATURE = re.compile(r"^def (\w+)\(([^)]*)\)", re.MULTILINE)


def find(place: str) -> Iterator[Dict[str, Any]]:
    """The file, name and line of each evaluator. One in a file that cannot be read has a refusal too."""
    for path in _python_files(place):
        with open(path, "rb") as file:
            source = file.read()
        try:
            tree = ast.parse(source, path)
        except (SyntaxError, ValueError, RecursionError) as problem:
            text = source.decode("latin-1")
            for match in _SIGNATURE.finditer(text):
                names = re.findall(r"(?:^|,)\s*(\w+)", match.group(2))
                if takes_evaluators_arguments(names) and not _OTHER_JOB.search(match.group(1)):
                    refusal = [f"this Python cannot read the file: {problem}", USE_THEIR_PYTHON]
                    line = text.count("\n", 0, match.start()) + 1
                    yield {
                        "file": path,
                        "name": match.group(1),
                        "line": line,
                        "parameters": names,
                        "refusal": refusal,
                    }
            continue
        for node in _definitions(tree):
            names = [each.arg for each in ast.walk(node) if isinstance(each, ast.arg)]
            for name in _evaluators(node):
                yield {"file": path, "name": name, "line": node.lineno, "parameters": names}


def _python_files(place: str) -> Iterator[str]:
    if os.path.isfile(place):
        yield place
    for folder, folders, files in os.walk(place):
        folders[:] = sorted(each for each in folders if _is_project_folder(os.path.join(folder, each)))
        names = (each for each in sorted(files) if each.endswith(".py") and not _OTHER_FILE.match(each))
        yield from filter(os.path.isfile, (os.path.join(folder, each) for each in names))


def _is_project_folder(path: str) -> bool:
    name = os.path.basename(path)
    is_environment = any(os.path.exists(os.path.join(path, each)) for each in ("pyvenv.cfg", "conda-meta"))
    return not (name.startswith(".") or name in _NOT_THE_PROJECT or is_environment)


def _definitions(tree: ast.Module) -> List[Any]:
    """Of two with one name, the later counts."""
    by_name = {each.name: each for each in tree.body if isinstance(each, (ast.FunctionDef, ast.ClassDef))}
    return [each for name, each in by_name.items() if not _OTHER_JOB.search(name)]


def _evaluators(node: Any) -> List[str]:
    if isinstance(node, ast.FunctionDef):
        return [node.name] if _is_evaluator(node) else []
    methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
    names = _parameters(methods["__init__"]) if "__init__" in methods else []
    if takes_evaluators_arguments(names):
        return [node.name]
    direct = [name for name, each in methods.items() if _is_evaluator(each) and not _OTHER_JOB.search(name)]
    feeding = [name for name in methods if FEEDING_METHOD.fullmatch(name)]
    final = [name for name in methods if name in FINAL_METHODS and name not in direct]
    names += [each for name in feeding + final for each in _parameters(methods[name])]
    roles = set(roles_of(names).values())
    takes_batch = any(len(_parameters(methods[name])) == 2 for name in feeding)
    has_sides = "is_query" in names or any(name.endswith("gallery") for name in feeding)
    if (
        feeding
        and final
        and (is_evaluator(roles) or has_sides or (takes_batch and Role("num_query") in roles))
    ):
        return [node.name]
    return [f"{node.name}.{name}" for name in direct]


def _parameters(function: ast.FunctionDef) -> List[str]:
    arguments = function.args
    return [
        each.arg for each in (*getattr(arguments, "posonlyargs", []), *arguments.args, *arguments.kwonlyargs)
    ]


def _is_evaluator(function: ast.FunctionDef) -> bool:
    gives_something = any(
        (isinstance(each, ast.Return) and each.value) or getattr(each, "id", "") == "print"
        for each in ast.walk(function)
    )
    return gives_something and takes_evaluators_arguments(_parameters(function))
