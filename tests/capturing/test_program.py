"""The program runs as it does alone, and the command says how it ended."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree.ElementTree import fromstring

import pytest
from experiments import cli
from toolboxes import captured, write_toolbox

from reid_audit.capturing.api import capture

PLAIN = "eval_func(cosine(qf, gf), *labels)\n"
OBSERVANT = """
    import inspect, random, sys, warnings, weakref, noisy_import
    random.seed(0), np.random.seed(0)
    def test():
        large = noisy(gf, 0)
        alive = weakref.ref(large)
        for _ in range(2):
            warnings.warn("shown once")
            print(eval_func(cosine(qf, large), *labels))
        del large
        print(alive() is None)
    test()
    print(random.random(), np.random.rand(), sys.path, sys.gettrace(), inspect.signature(eval_func))
    print(sys.modules["sitecustomize"].MARK)
    eval_func(cosine(qf, gf), q_pids + 100, g_pids, q_camids, g_camids)
"""


@pytest.mark.parametrize("age", ["this", "old"])
def test_the_program_cannot_tell(age, request, capfd, monkeypatch, tmp_path):
    python = sys.executable if age == "this" else request.getfixturevalue("old_python")
    write_toolbox(OBSERVANT)
    Path("noisy_import.py").write_text("import warnings\nwarnings.warn('old', stacklevel=2)\n")
    (tmp_path / "sitecustomize.py").write_text("MARK = 'their own'\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    alone = subprocess.run([python, "test.py"], capture_output=True, text=True)
    done = capture([python, "test.py"], Path("out"))
    output, errors = capfd.readouterr()
    assert (output, done.exit_status) == (alone.stdout, 1)
    assert "their own" in output
    # Python 3.6 does not let our frame be taken out of a traceback.
    shown = [line for line in errors.splitlines() if age == "this" or "<reid-audit capture>" not in line]
    assert shown == alone.stderr.splitlines()
    assert "exit status 1" in done.problems[0]
    assert [(each / "claim.json").exists() for each in done.folders] == [True, False]


def test_a_failure_to_record_does_not_reach_the_program():
    script = "import os\nos.mkdir = None\n" + PLAIN + "open('finished', 'w').close()"
    done = captured(script)
    assert Path("finished").exists()
    assert (done.exit_status, done.folders) == (0, [])
    assert "could not be recorded" in done.problems[0]


def test_json_is_alone_on_stdout_and_a_failed_program_fails_the_command():
    write_toolbox("print('chatter')\n" + PLAIN + "raise SystemExit(7)")
    done = cli("capture", "--format", "json", "--", sys.executable, "test.py", "--format", "theirs")
    summary = json.loads(done.stdout)
    assert (done.returncode, summary["program_exit_status"], summary["verdict"]) == (2, 7, "fail")
    assert summary["results"][0]["report"]["claim"]["status"] == "confirmed"
    assert "chatter" in done.stderr


def test_the_summary_hides_no_result_that_could_not_be_audited():
    unusable = "def draw(distmat, q_pids, g_pids): pass\ndraw(cosine(qf, gf), q_pids * 0 + 99, g_pids)"
    write_toolbox(PLAIN + unusable)
    done = cli("capture", "--", sys.executable, "test.py")
    passed, stopped = done.stdout.splitlines()[-2:]
    assert passed.startswith("PASS  reid-audit-capture/eval_func: ")
    assert stopped.startswith("ERROR reid-audit-capture/draw: ")
    assert done.returncode == 2
    assert Path("reid-audit-capture/eval_func.html").exists()


def test_junit_reports_a_command_that_started_no_python():
    done = cli("capture", "--format", "junit", "--", sys.executable, "-I", "-c", "pass")
    assert done.returncode == 2
    assert "PYTHONPATH" in fromstring(done.stdout).find(".//error").get("message")


def test_a_bad_option_is_refused_before_the_program_starts():
    done = cli("capture", "--protocol", "layum", "--", sys.executable, "-c", "open('started', 'w')")
    assert done.returncode == 2
    assert not Path("started").exists()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_an_interrupt_reaches_the_program_once_and_the_results_stay(send):
    waiting = """
import signal, time
heard = []
signal.signal(signal.SIGINT, lambda *_: heard.append(1))
print("waiting", flush=True)
while not heard:
    time.sleep(0.01)
time.sleep(0.2)
print("heard", len(heard))
raise SystemExit(130)
"""
    write_toolbox(PLAIN + waiting)
    command = [sys.executable, "-m", "reid_audit", "capture", "--no-html", "--", sys.executable, "test.py"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        assert running.stdout.readline() == "waiting\n"
        send(running.pid, signal.SIGINT)
        output = running.communicate(timeout=60)[0]
    assert output.startswith("heard 1\n")
    assert "confirmed" in output
    assert running.returncode == 2
