"""Progress bars on standard error, on a terminal only."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from reid_audit.support.progress import Advance, display

# Shorter steps would only flicker.
_QUIET_SECONDS = 0.4


def show_progress() -> None:
    if sys.stderr.isatty():
        display.set(_bar)


@contextmanager
def _bar(total: int, title: str) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    progress = Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
    )
    task, start = progress.add_task(title, total=total), time.monotonic()
    with ExitStack() as stack:

        def advance(done: int) -> None:
            progress.advance(task, done)
            if not progress.live.is_started and time.monotonic() - start > _QUIET_SECONDS:
                stack.enter_context(progress)

        yield advance
