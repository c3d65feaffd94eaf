"""How many threads or processes to work with."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
Job = TypeVar("Job")

_MOST_WORKERS = 8


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_WORKERS)


def threaded(work: Callable[[Job], T], jobs: Sequence[Job]) -> Generator[T, None, None]:
    """As `map`, but a job per core at a time."""
    if len(jobs) < 2:
        yield from map(work, jobs)
        return
    pool = ThreadPoolExecutor(worker_count())
    try:
        # Results may be large, so only a few are computed ahead of the caller.
        pending: deque[Future[T]] = deque()
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > 4 * worker_count():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
