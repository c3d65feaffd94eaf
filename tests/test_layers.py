"""Imports run one way. docs/architecture.md shows the layers."""

import ast
from pathlib import Path

from reid_audit import plugin

ROOT = Path(__file__).parents[1]
# A module may import from its own layer and from those below it.
LAYERS = [
    "errors arrays cores progress wording",
    "labels names times claim protocol places record csv_text toml_text files",
    "experiment presets geography settings fixes finding illustrations report registry",
    "scoring pixels validation gate",
    "reading explaining",
    "evidence cluster probing",
    "runner settling strict requery row_tables saving evaluation plugin",
    "diagnosis reporting fixing",
    "api comparing",
    "rendering",
    "cli __main__",
]
LAYER_OF = {name: at for at, layer in enumerate(LAYERS) for name in layer.split()}
# `Report.to_html` and `Comparison` display themselves in notebooks, importing the renderer when they do.
UPWARDS = {("report", "rendering")}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield from (f"{node.module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


def package_imports():
    for path in (ROOT / "reid_audit").rglob("*.py"):
        part = path.relative_to(ROOT / "reid_audit").parts[0].removesuffix(".py")
        if part != "__init__":
            yield from ((part, name) for name in imports(path) if name.startswith("reid_audit"))


def test_no_module_imports_from_a_higher_layer():
    edges = {(part, name.split(".")[1]) for part, name in package_imports() if name.startswith("reid_audit.")}
    assert {(one, other) for one, other in edges if LAYER_OF[one] < LAYER_OF[other]} == UPWARDS


def test_nothing_imports_the_checks_or_another_modules_private_names():
    names = {name for _, name in package_imports()} | {
        name for path in (ROOT / "checks").glob("*.py") for name in imports(path)
    }
    assert {
        name
        for name in names
        if name.startswith("reid_audit_checks") or name.rpartition(".")[2].startswith("_")
    } == set()


def test_the_checks_take_from_the_plugin_module_all_that_it_offers():
    names = {name for path in (ROOT / "checks").glob("*.py") for name in imports(path)}
    internal = {name for name in names if name.startswith("reid_audit.") and ".plugin." not in name}
    assert {name for name in internal if name.rpartition(".")[2] in plugin.__all__} == set()
