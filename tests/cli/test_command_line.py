"""The command line in the places where people run it: pipes, full disks and plain locales."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from experiments import cli, make_run

from reid_audit.cli import app

COMMAND = [sys.executable, "-m", "reid_audit"]


def into_closed_pipe(*arguments, errors_too=False):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        errors = pipe if errors_too else subprocess.PIPE
        return subprocess.run([*COMMAND, *map(str, arguments)], stdout=pipe, stderr=errors, check=False)


@pytest.mark.parametrize("format", ["terminal", "json"])
def test_a_closed_pipe_changes_neither_the_exit_code_nor_the_files(format):
    done = into_closed_pipe("run", make_run(noise=0.3).write("run"), "--format", format, "--html", "a.html")
    assert (done.returncode, done.stderr) == (0, b"")
    assert Path("a.html").is_file()


def test_a_closed_pipe_hides_no_failure():
    assert into_closed_pipe("run", make_run(noise=0.3).write("run"), "--require", "claim").returncode == 1
    assert into_closed_pipe("run", "absent", errors_too=True).returncode == 2


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_disk_is_not_called_a_bug():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, "explain"], stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 2
    assert done.stderr.startswith(b"error: standard output: it cannot be written")


def test_an_ascii_locale_spells_other_characters_out():
    folder = make_run(noise=0.3).write("run")
    done = cli("compare", folder, folder, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0
    assert "\\u0394" in done.stdout


def test_help_gives_each_command_its_whole_summary():
    listed = cli("--help").stdout.partition("Commands:")[2].strip().splitlines()
    assert len(listed) == len(app.registered_commands)
    assert [line for line in listed if line.endswith("...")] == []


def test_explain_knows_the_note_that_capture_adds():
    assert "`capture` saved" in cli("explain", "evaluator").stdout


def test_explain_knows_what_only_probe_reports():
    assert "max rank" in cli("explain", "rank-overflow").stdout
    assert "ranks identities" in cli("explain", "identity-cmc").stdout
