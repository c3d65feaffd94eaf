"""The manual says what the code does."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from experiments import cli

from reid_audit.catalog.presets import PRESETS
from reid_audit.model.protocol import Protocol

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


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


def test_every_setting_and_preset_is_documented():
    assert [
        name for name in [*Protocol().settings(), *PRESETS] if not re.search(f"`(--)?{name}[` ]", TEXT)
    ] == []


@pytest.mark.parametrize(
    "command", sorted(set(re.findall(r"(?m)^reid-audit (\w+ sample_data/[^#\n]*)", TEXT)))
)
def test_commands_on_the_samples_run(command):
    arguments = [ROOT / word if word.startswith("sample_data/") else word for word in shlex.split(command)]
    done = cli(*arguments)
    assert done.returncode == ("flawed" in command and command.startswith("run")), done.stderr


def test_the_evaluate_rank_example():
    exec(
        re.search(
            r"```python\n(.*?)```", (ROOT / "docs/reference/protocols.md").read_text(encoding="utf-8"), re.S
        )[1],
        scope := {},
    )
    assert scope["mean_ap"] == pytest.approx(7 / 12)
