"""Imports run one way. docs/architecture.md shows the layers."""

import ast
import tomllib
from graphlib import TopologicalSorter

import pytest
from checkout import ROOT

from reid_audit import plugin

# A module may import from its own folder and from those before it.
LAYERS = (  # noqa: SIM905
    "guest errors support metrics model tasks catalog formats scoring images reading claims evidence "
    "report breakdowns pipeline plugin evaluation writing api locking comparing "
    "probing capturing cli __main__"
).split()


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield from (f"{node.module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


def relative_imports(path):
    """Under their whole names. Only guest code has them."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            package = path.parents[node.level - 1].relative_to(ROOT).parts
            yield from (".".join(filter(None, [*package, node.module, each.name])) for each in node.names)


def imports_by_module():
    paths = (path for path in (ROOT / "reid_audit").rglob("*.py") if path != ROOT / "reid_audit/__init__.py")
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): {
            name for name in (*imports(path), *relative_imports(path)) if name.startswith("reid_audit")
        }
        for path in paths
    }


def test_no_module_imports_from_a_higher_layer():
    upwards = {
        (module, name)
        for module, names in imports_by_module().items()
        for name in names
        if name.startswith("reid_audit.")
        and LAYERS.index(module.split(".")[1]) < LAYERS.index(name.split(".")[1])
    }
    assert upwards == set()


def test_no_imports_run_in_a_circle():
    modules = imports_by_module()
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in names}
        for module, names in modules.items()
    }
    assert set(TopologicalSorter(graph).static_order()) >= modules.keys()


def test_the_top_of_the_package_holds_few_modules():
    assert len(list((ROOT / "reid_audit").glob("*.py"))) <= 10


def test_nothing_imports_the_checks_or_another_modules_private_names():
    names = set().union(*imports_by_module().values())
    assert {name for name in names if name.startswith("reid_audit_checks")} == set()
    names |= {name for path in (ROOT / "checks").rglob("*.py") for name in imports(path)}
    assert {name for name in names if name.rpartition(".")[2].startswith("_")} == set()


def test_guest_code_stands_alone_and_is_python_3_6():
    for path in (ROOT / "reid_audit/guest").rglob("*.py"):
        ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 6))
        assert [name for name in imports(path) if name.startswith(("reid_audit", "__future__"))] == []


def forbidden_imports(source, depth):
    """`depth` is 0 for a check that is one file, and 1 for a file in a check's own package."""
    allowed = {f"reid_audit.plugin.{name}" for name in plugin.__all__}
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom) and not 0 < node.level <= depth:
            names += [f"{'.' * node.level}{node.module}.{each.name}" for each in node.names]
    return [name for name in names if name.startswith(("reid_audit", ".")) and name not in allowed]


def test_built_in_checks_import_only_the_plugin_module_and_their_own_helpers():
    folder = ROOT / "checks"
    found = {
        path: forbidden_imports(path.read_text(encoding="utf-8"), len(path.relative_to(folder).parts) - 1)
        for path in folder.rglob("*.py")
    }
    assert len(found) > 20
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from reid_audit.model.labels import BLANK",
        "import reid_audit.scoring.scorer",
        "def late():\n    from reid_audit.images import hashing",
        "from reid_audit.plugin import not_exported",
        "from reid_audit_checks.labels import names",
        "from ..labels import names",
    ],
)
def test_a_check_that_imports_anything_else_is_caught(source):
    assert forbidden_imports(source, depth=1)


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    for name in ("reid_audit", "reid_audit_checks"):
        folder = ROOT / listed["package-dir"][name]
        found = {
            ".".join([name, *path.parent.relative_to(folder).parts]) for path in folder.rglob("__init__.py")
        }
        assert found - set(listed["packages"]) == set()
