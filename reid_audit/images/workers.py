"""Share image files among worker processes.

Threads would spend their time on the interpreter lock, as a crop decodes in microseconds. `multiprocessing`
would run the caller's script again on macOS and Windows. So each worker is a new interpreter that reads a
line of file names at a time and writes back their records.
"""

import json
import os
import subprocess
import sys
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from queue import SimpleQueue

import numpy as np

from reid_audit.images.decoding import RECORD, measure_files
from reid_audit.support.arrays import Array
from reid_audit.support.cores import worker_count

MAX_BATCH = 256
# Starting a worker takes about as long as measuring this many crops, or this many bytes of photographs.
FILES_PER_WORKER = 2000
BYTES_PER_WORKER = 5_000_000
READY = b"reid-audit worker ready\n"
PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


def measure_in_batches(files: list[str], total_bytes: int) -> Generator[Array]:
    """The files' records, in order, a batch at a time. Closing the generator stops all work."""
    count = min(worker_count(), len(files), len(files) // FILES_PER_WORKER + total_bytes // BYTES_PER_WORKER)
    size = min(MAX_BATCH, 1 + len(files) // 50)
    batches = [files[start : start + size] for start in range(0, len(files), size)]
    idle: SimpleQueue[_Worker] = SimpleQueue()

    def ask(batch: list[str]) -> Array | None:
        worker = idle.get()
        try:
            return worker.measure(batch)
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        # A frozen program's executable is not an interpreter, and a system may refuse more processes.
        if count > 1 and sys.executable and not getattr(sys, "frozen", False):
            with suppress(OSError):
                for _ in range(count):
                    idle.put(stack.enter_context(closing(_Worker())))
        if idle.empty():
            yield from map(measure_files, batches)
            return
        pool = ThreadPoolExecutor(count)
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        jobs = [pool.submit(ask, batch) for batch in batches][::-1]
        for batch in batches:
            job = jobs.pop()
            # On Windows, a wait without a timeout is deaf to Ctrl-C.
            while not wait([job], timeout=0.1).done:
                pass
            records = job.result()
            yield measure_files(batch) if records is None else records


class _Worker:
    def __init__(self) -> None:
        self._ready = False
        self._process = subprocess.Popen(
            [sys.executable, "-c", PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"},
        )
        assert self._process.stdin
        assert self._process.stdout
        self._questions, self._answers = self._process.stdin, self._process.stdout

    def measure(self, files: list[str]) -> Array | None:
        """None if the worker has died."""
        with suppress(OSError, ValueError):
            self._questions.write(json.dumps(files).encode() + b"\n")
            self._questions.flush()
            # Skip whatever the interpreter's start-up hooks printed.
            self._ready = self._ready or any(line.endswith(READY) for line in self._answers)
            return np.frombuffer(self._answers.read(len(files) * RECORD.itemsize), RECORD, len(files))
        return None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._answers.close()
        with suppress(OSError):
            self._questions.close()


def serve() -> None:
    """A worker's life, which ends with its input, so it cannot outlive a killed parent."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "wb") as answers:
        # From here on, what a library prints must not land among the records.
        os.dup2(2, 1)
        answers.write(READY)
        for line in sys.stdin.buffer:
            answers.write(measure_files(json.loads(line)).tobytes())
            answers.flush()
