import os
import sys
import time
from contextlib import closing

import pytest

from reid_audit.support.children import Child, ChildDied, run_child


def test_a_child_answers_whatever_it_prints_and_starts_again_after_a_crash(tmp_path, monkeypatch):
    (tmp_path / "pkgutil.py").write_text("raise SystemExit")
    (tmp_path / "hooks").mkdir()
    (tmp_path / "hooks/sitecustomize.py").write_text("print('hello')")
    monkeypatch.chdir(tmp_path)
    module_path = os.pathsep.join([str(tmp_path / "hooks"), os.environ.get("PYTHONPATH", "hooks")])
    with closing(Child({"PYTHONPATH": module_path})) as child:
        first = child.call("os:getpid")
        assert child.call("os:write", 1, b"noise") == 5
        assert child.call("os:getpid") == first != os.getpid()
        with pytest.raises(ChildDied):
            child.call("os:_exit", 1)
        assert child.call("os:getpid") != first


def test_exit_code_and_environment():
    program = "import os, sys; sys.exit(int(os.environ['CODE']))"
    assert run_child([sys.executable, "-c", program], 60, {"CODE": "7"}) == 7


def test_limits_end_a_child_that_hangs():
    program = "import time, reid_audit.support.children as c\nwith c.limits(0.05, 2**32): time.sleep(600)"
    assert run_child([sys.executable, "-c", program], 60) == 1


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_a_timeout_stops_what_the_command_started_too(tmp_path):
    assert run_child(["sh", "-c", '(sleep 0.4; touch "$0") & sleep 600', str(tmp_path / "late")], 0.1) is None
    time.sleep(0.6)
    assert not (tmp_path / "late").exists()
