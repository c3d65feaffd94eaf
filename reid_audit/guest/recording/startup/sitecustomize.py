"""`capture` puts this folder on PYTHONPATH, so every Python that the command starts imports this file first.

Python 2 must be able to parse it, which is why its types are in comments.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_GUEST = "_reid_audit_guest"


def _start_recording():  # type: () -> None
    spool = os.environ.get("REID_AUDIT_SPOOL")
    if not spool:
        return
    version = ".".join(map(str, sys.version_info[:2]))
    with open(os.path.join(spool, "python-" + version), "a"):
        pass
    if sys.version_info >= (3, 6):  # noqa: UP036
        package = type(sys)(_GUEST)
        package.__path__ = [os.path.dirname(os.path.dirname(_HERE))]
        sys.modules[_GUEST] = package
        __import__(_GUEST + ".recording.hooks", fromlist=["install"]).install()


def _hand_over():  # type: () -> None
    """Runs the sitecustomize that this one hides, if there is one."""
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as problem:
        if "sitecustomize" not in str(problem):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


sys.path[:] = [each for each in sys.path if os.path.abspath(each) != _HERE]
try:  # noqa: SIM105
    _start_recording()
except OSError:
    # The process has outlived `capture`, or may not write where it does.
    pass
_hand_over()
