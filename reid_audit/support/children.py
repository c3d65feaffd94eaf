"""Child processes, for work that may crash or hang and for work on several cores.

`multiprocessing` is not used, because on macOS and Windows it runs the caller's script again.
"""

import faulthandler
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

_READY = b"reid-audit child ready\n"
# The child gets our module path. So it never imports from the current folder, which may be the experiment's.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


class ChildDied(Exception):
    """The child crashed, ran out of time, or could not be started."""


def run_child(command: Sequence[str], timeout: float, environment: Mapping[str, str] = {}) -> int | None:
    """Runs any command without input or output. Returns its exit code, or None if time ran out.

    `environment` is added to ours. Whatever the command started is stopped with it.
    """
    process = _start(command, environment, subprocess.DEVNULL)
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        _stop(process)


class Child:
    """Calls this package's functions in another process. It starts on the first call, and again if it died.

    One thread may call at a time. The child ends when its input closes, so it cannot outlive its parent.
    """

    def __init__(self, environment: Mapping[str, str] = {}) -> None:
        self._environment = _ONE_THREAD | dict(environment)
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def call(self, function: str, *arguments: object) -> Any:
        """The result of `function`, which is named as "module:name"."""
        try:
            is_new = self._process is None
            process = self._process = self._process or self._new_process()
            assert process.stdin
            assert process.stdout
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            # Skip whatever the interpreter's start-up hooks printed.
            while is_new and (line := process.stdout.readline()) and not line.endswith(_READY):
                pass
            # This pickle was written by `serve`, and never comes from a user's file.
            return pickle.load(process.stdout)
        except BaseException as error:
            self.close()
            if isinstance(error, EOFError | OSError | ValueError | pickle.UnpicklingError):
                raise ChildDied from error
            raise

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            _stop(process)

    def _new_process(self) -> subprocess.Popen[bytes]:
        if not sys.executable or getattr(sys, "frozen", False):
            raise OSError("there is no Python interpreter to start")
        module_path = [str(folder) for folder in sys.path if folder]
        return _start(
            [sys.executable, "-P", "-c", _PROGRAM, *module_path], self._environment, subprocess.PIPE
        )


def _start(command: Sequence[str], environment: Mapping[str, str], streams: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        stdin=streams,
        stdout=streams,
        stderr=subprocess.DEVNULL,
        env=os.environ | dict(environment),
        start_new_session=True,
    )


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Kills the process and its whole group, and closes its pipes."""
    with suppress(OSError), process:
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def serve() -> None:
    """The child's side of `Child.call`. An exception ends the child."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "wb") as replies, suppress(EOFError):
        # From here on, what a library prints must not land among the replies.
        os.dup2(2, 1)
        replies.write(_READY)
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(pkgutil.resolve_name(function)(*arguments), replies, protocol=5)
            replies.flush()


@contextmanager
def limits(seconds: float, memory_bytes: int) -> Iterator[None]:
    """Limits a child process. It ends if time runs out, and on Linux its memory is limited too."""
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(
            resource.RLIMIT_DATA, (memory_bytes if hard < 0 else min(memory_bytes, hard), hard)
        )
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # This timer is a C thread, so it fires even while compiled code holds the interpreter.
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
