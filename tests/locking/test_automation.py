"""The GitHub Action, the pre-commit hooks, and the workflows in the manual."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from checkout import FIXTURES, ROOT
from experiments import cli

from reid_audit import compare, verify

ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
HOOKS = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text(encoding="utf-8"))
EXAMPLES = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(encoding="utf-8"))
STORED = FIXTURES / "lock-format-1"


def test_format_1_still_opens():
    assert verify(STORED / "reid-audit.lock").exit_code == 0
    (receipt,) = STORED.glob("*/*.receipt")
    assert compare(receipt, FIXTURES / "release-0.1.0/saved").pairs[0].p == 1


@pytest.mark.skipif(sys.platform == "win32", reason="it runs a bash script")
@pytest.mark.parametrize(("receipts", "exit_code"), [("true", 0), ("false", 1)])
def test_the_actions_script_passes_on_the_exit_code(receipts, exit_code):
    shutil.copytree(STORED, "my $(results)")
    program = Path("reid-audit").resolve()
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m reid_audit "$@"\n')
    program.chmod(0o755)
    step = ACTION["runs"]["steps"][-1]
    variables = {"EXECUTABLE": str(program), "LOCK": "my $(results)/reid-audit.lock", "RECEIPTS": receipts}
    assert variables.keys() == step["env"].keys()
    # These are the options with which GitHub starts bash.
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    done = subprocess.run(
        command, env=os.environ | variables | {"GITHUB_STEP_SUMMARY": "summary.md"}, check=False
    )
    assert (done.returncode, "saved" in Path("summary.md").read_text()) == (exit_code, True)


def test_the_documented_hooks_exist_and_run():
    (documented,) = (yaml.safe_load(each) for each in EXAMPLES if each.startswith("repos:"))
    assert {each["id"] for each in documented["repos"][0]["hooks"]} == {each["id"] for each in HOOKS}
    for hook in HOOKS:
        assert cli(*hook["entry"].split()[1:], cwd=STORED).returncode == 0


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_the_documented_workflows():
    Path(".git").mkdir()
    Path(".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", ".")
    for number, text in enumerate(each for each in EXAMPLES if "jobs:" in each):
        # As a local action, its inputs and outputs are checked too.
        for name, action in (("remote", "OWNER/reid-audit@COMMIT"), ("local", "./")):
            Path(f".github/workflows/{name}{number}.yml").write_text(
                text.replace("OWNER/reid-audit@COMMIT", action)
            )
    done = subprocess.run(["actionlint"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
