"""The manual says what the code does."""

import re
import runpy
import shlex
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from experiments import cli

from reid_audit.cli import app
from reid_audit.model.protocol import flag_name
from reid_audit.model.settings import Limits
from reid_audit.pipeline.registry import documentation_by_id, installed_checks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
SOURCE_FOLDERS = ["reid_audit", "checks", "templates", "scripts", "benchmarks", "examples"]
SOURCE_SUFFIXES = (".py", ".jinja")


def test_generated_pages_are_current():
    for page, text in runpy.run_path(str(ROOT / "scripts" / "generate_docs.py"))["generated_pages"]().items():
        assert page.read_text(encoding="utf-8") == text, "run scripts/generate_docs.py"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_links_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"


def test_pages_that_the_source_names_exist():
    files = [
        path
        for folder in SOURCE_FOLDERS
        for path in (ROOT / folder).rglob("*")
        if path.suffix in SOURCE_SUFFIXES
    ]
    named = {
        name for path in files for name in re.findall(r"docs/[\w/.-]*\w", path.read_text(encoding="utf-8"))
    }
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_every_threshold_is_documented():
    page = (ROOT / "docs/reference/config.md").read_text(encoding="utf-8")
    assert [each.name for each in fields(Limits) if f"`{flag_name(each.name)}`" not in page] == []


def test_the_readme_has_every_command_and_the_number_of_checks():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    commands = [each.callback.__name__ for each in app.registered_commands]
    assert [name for name in commands if not re.search(f"`{name}[` ]", readme)] == []
    assert f" {len(documentation_by_id(installed_checks()))} checks" in readme


@pytest.mark.parametrize(
    "command", sorted(set(re.findall(r"(?m)^reid-audit (.*(?:sample_data|examples)/.*)", TEXT)))
)
def test_commands_on_the_samples_end_as_the_manual_says(command):
    words = [sys.executable if word == "python" else word for word in shlex.split(command, comments=True)]
    done = cli(*(ROOT / word if word.startswith(("sample_data/", "examples/")) else word for word in words))
    assert done.returncode == command.endswith("# exit code 1"), done.stderr


def test_the_python_examples_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(
        r"(?s)```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(encoding="utf-8")
    )
    assert examples
    for example in examples:
        assert "assert " in example
        exec(example, {})
