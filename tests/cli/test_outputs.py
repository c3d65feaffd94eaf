"""No output replaces an input or another output, and a rewritten file is treated with care."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
from layouts import PLAIN, command, picture, report, write

from reid_audit import InputError
from reid_audit.cli import streams

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs links, modes or /dev")
INPUTS = {
    "run/claim.json": '{"mAP": 1.5}',
    "run/old.log": "mAP: 3.5%",
    "run/raw/positions.csv": "key,x\n1,2\n",
    "run/masks/0001.data": picture(),
    "images/0001.jpg": picture(),
    "reid-audit.toml": "# mine",
    "figures.txt": "mAP: 2.5%",
}


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def run():
    write(Path(), INPUTS)
    return write(Path("run"), PLAIN)


@pytest.mark.parametrize("way", ["by name", pytest.param("links", marks=posix_only)])
@pytest.mark.parametrize("name", [*INPUTS, "run/query.csv", "run/query_features.npy"])
def test_no_output_replaces_an_input(name, way, run):
    targets = {"--html": name, "--per-query": f"run/../{name}"}
    if way == "links":
        os.symlink(name, "reid-audit-report.html")
        targets = {"--per-query": "reid-audit-report.html", "--format": "terminal"}
    before = everything()
    for flag, target in targets.items():
        quiet = ["--no-html"] * (flag == "--per-query")
        code, _, errors = command("run", run, "--claim", "figures.txt", flag, target, *quiet)
        assert (code, "Write the output elsewhere" in errors) == (2, True)
    assert everything() == before


@posix_only
def test_a_hard_link_to_an_input_is_refused(run):
    os.link("figures.txt", "out.html")
    assert command("run", run, "--claim", "figures.txt", "--html", "out.html")[0] == 2


@pytest.mark.parametrize("other", ["out", "run/../out", pytest.param("link", marks=posix_only)])
def test_two_outputs_cannot_share_a_file(other, run):
    if other == "link":
        os.symlink("out", "link")
    code, _, errors = command("run", run, "--html", "out", "--per-query", other)
    assert (code, "two outputs" in errors, Path("out").exists()) == (2, True, False)


def test_no_output_replaces_standard_output(run):
    with Path("out.json").open("wb") as file:
        arguments = ["-m", "reid_audit", "run", run, "--format", "json", "--html", "out.json"]
        done = subprocess.run([sys.executable, *arguments], stdout=file, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, b"standard output goes to it" in done.stderr) == (2, True)


@posix_only
def test_earlier_outputs_are_replaced_and_keep_their_mode(run):
    outputs = {run / "out/page": 0o600, run / "out/queries": 0o664}
    flags = ["--html", run / "out/page", "--per-query", run / "out/queries", "--claim", "mAP=1.5"]
    assert command("run", run, *flags)[0] == 1
    for path, mode in outputs.items():
        path.chmod(mode)
    assert command("run", run, *flags, "--fail-on", "never")[0] == 0
    assert {path: path.stat().st_mode & 0o777 for path in outputs} == outputs


def test_a_read_only_output_is_refused_before_anything_is_written(run):
    (write(Path(), {"page.html": "old"}) / "page.html").chmod(0o444)
    before = everything()
    code, _, errors = command("run", run, "--claim", "mAP=1.5", "--html", "page.html", "--per-query", "q.csv")
    assert (code, "read-only" in errors, everything()) == (2, True, before)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("flag", ["--html", "--per-query"])
def test_a_full_disk_is_named(flag, run):
    code, _, errors = command("run", run, "--claim", "mAP=1.5", flag, "/dev/full")
    assert (code, os.strerror(errno.ENOSPC) in errors) == (2, True)


@pytest.mark.parametrize("number", [errno.EPIPE, errno.EINVAL, errno.ENOSPC])
def test_a_closed_pipe_is_no_error_on_any_system(number):
    """Windows gives EINVAL for one."""

    class Failing(io.FileIO):
        def write(self, data):
            raise OSError(number, os.strerror(number))

    with type("Stream", (streams._Redirected, Failing), {})("pipe", "w") as stream:
        if number == errno.ENOSPC:
            with pytest.raises(InputError, match="standard output"):
                stream.write(b"text")
        else:
            assert stream.write(b"text") == 4


def test_a_config_on_another_drive(tmp_path, monkeypatch):
    def across_drives(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    write(tmp_path, PLAIN | {"../other.toml": ""})
    monkeypatch.setattr(os.path, "relpath", across_drives)
    config = (tmp_path.parent / "other.toml").resolve()
    assert report(tmp_path, "--config", config)["inputs"]["config"] == config.as_posix()
