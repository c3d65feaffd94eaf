"""Why an evaluator cannot be probed, in words for its author."""

import os
import traceback
from typing import Any, List

from ..libraries import is_installed

USE_THEIR_PYTHON = "Give --python the path of the Python in which you run this code."
_OURS = (os.path.dirname(os.path.dirname(__file__)), "<")


class Refusal(Exception):
    """The parent process shows it as an InputError."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.cause, self.remedy = cause, remedy


class StandIn:
    """Takes the place of a module or an argument that we cannot supply. Any use of it raises the refusal."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal_on_use = refusal

    def _refuse(self, *arguments: Any, **keywords: Any) -> Any:
        raise Refusal(self.refusal_on_use.cause, self.refusal_on_use.remedy)

    __getattr__ = __call__ = __getitem__ = __iter__ = __len__ = __bool__ = __contains__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __index__ = __float__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse
    __instancecheck__ = __mro_entries__ = _refuse


def user_frames(problem: BaseException) -> List[traceback.FrameSummary]:
    frames = [
        each for each in traceback.extract_tb(problem.__traceback__) if not each.filename.startswith(_OURS)
    ]
    return [each for each in frames if not is_installed(each.filename)] or frames[:1]


def described(problem: BaseException) -> str:
    """One line, with the last place in the user's code that it passed through."""
    last = user_frames(problem)[-1:]
    place = "".join(f" at {os.path.basename(each.filename)}:{each.lineno}" for each in last)
    text = " ".join(str(problem).split())[:300].rstrip(".")
    return type(problem).__name__ + place + (f": {text}" if text else "")
