"""Progress bars on standard error, on a terminal only."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from reid_audit.support.progress import Advance, display

if TYPE_CHECKING:
    from rich.progress import Progress

# Shorter steps would only flicker.
_QUIET_SECONDS = 0.4


def show_progress() -> None:
    if sys.stderr.isatty():
        display.set(_Bars().bar)


class _Bars:
    """A step within a step gets a bar below that step's."""

    @cached_property
    def _progress(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}"), BarColumn(12), MofNCompleteColumn(), TimeElapsedColumn()
        return Progress(*columns, console=Console(stderr=True), transient=True)

    @contextmanager
    def bar(self, total: int | None, title: str) -> Iterator[Advance]:
        progress = self._progress
        task = progress.add_task(title, total=total)

        def advance(done: int) -> None:
            progress.advance(task, done)
            if not progress.live.is_started and (progress.tasks[0].elapsed or 0) > _QUIET_SECONDS:
                progress.start()

        try:
            yield advance
        finally:
            progress.remove_task(task)
            if progress.live.is_started and not progress.tasks:
                progress.stop()
