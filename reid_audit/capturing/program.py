"""Runs the user's command, with the recording code on its PYTHONPATH."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import reid_audit.guest
from reid_audit.errors import InputError

STARTUP_FOLDER = Path(reid_audit.guest.__file__).parent / "recording" / "startup"
_PASSED_ON = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def run_program(command: Sequence[str], spool: Path, functions: Sequence[str], keep_stdout: bool) -> int:
    """Returns its exit status. If a signal ended it, that is the signal's number, negated."""
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, [str(STARTUP_FOLDER), os.environ.get("PYTHONPATH")])),
        "REID_AUDIT_SPOOL": str(spool.absolute()),
        "REID_AUDIT_FUNCTIONS": "\n".join(functions),
    }
    # On a terminal the program shares our process group, so that it can read the keyboard. Elsewhere it gets
    # its own, so that a signal to our group reaches it once, through us, and not twice.
    has_own_group = os.name == "posix" and _foreground_group() is None
    try:
        program = subprocess.Popen(
            command,
            env=environment,
            stdout=None if keep_stdout else sys.stderr,
            process_group=0 if has_own_group else None,
            close_fds=False,
        )
    except OSError as problem:
        remedy = "Give the command after --, as in: reid-audit capture -- python test.py"
        if "=" in command[0]:
            remedy = f"Set variables first, as in: {command[0]} reid-audit capture -- ..."
        raise InputError(command[0], f"it cannot be started ({problem.strerror})", remedy) from problem
    with _passing_on_signals(program, has_own_group):
        return program.wait()


def ending(status: int) -> str:
    if status >= 0:
        return f"failed with exit status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


@contextmanager
def _passing_on_signals(program: "subprocess.Popen[bytes]", has_own_group: bool) -> Iterator[None]:
    def pass_on(number: int, frame: object) -> None:
        with suppress(ProcessLookupError):
            if has_own_group:
                os.killpg(program.pid, number)
            elif number != signal.SIGINT or (os.name == "posix" and _foreground_group() != os.getpgrp()):
                # The terminal sends Ctrl-C to its whole foreground group by itself.
                program.send_signal(number)

    # A signal that we ignore, as under nohup, is ignored by the program too, and is not passed on.
    heard = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, pass_on) for number in heard}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _foreground_group() -> int | None:
    """None if there is no terminal."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
    except OSError:
        return None
