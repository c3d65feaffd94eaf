"""Shares image files among child processes.

Threads would spend their time waiting for the interpreter lock, as a crop decodes in microseconds.
"""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from queue import SimpleQueue

from reid_audit.images.decoding import measure_files
from reid_audit.support.arrays import Array
from reid_audit.support.children import Child, ChildDied
from reid_audit.support.cores import worker_count

MAX_BATCH = 256
# Starting a worker takes about as long as measuring this many crops, or this many bytes of photographs.
FILES_PER_WORKER = 2000
BYTES_PER_WORKER = 5_000_000
MEASURE_FILES = "reid_audit.images.decoding:measure_files"


def measure_in_batches(files: list[str], total_bytes: int) -> Generator[Array]:
    """The files' records, in order, a batch at a time. Closing the generator stops all work."""
    count = min(worker_count(), len(files), len(files) // FILES_PER_WORKER + total_bytes // BYTES_PER_WORKER)
    size = min(MAX_BATCH, 1 + len(files) // 50)
    batches = [files[start : start + size] for start in range(0, len(files), size)]
    if count < 2:
        yield from map(measure_files, batches)
        return
    idle: SimpleQueue[Child] = SimpleQueue()

    def measure_in_child(batch: list[str]) -> Array | None:
        child = idle.get()
        try:
            records: Array = child.call(MEASURE_FILES, batch)
            return records
        except ChildDied:
            return None
        finally:
            idle.put(child)

    with ExitStack() as stack:
        for _ in range(count):
            idle.put(stack.enter_context(closing(Child())))
        pool = ThreadPoolExecutor(count)
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        # Last first, so that each job can be dropped, with its records, once it is done.
        jobs = [pool.submit(measure_in_child, batch) for batch in batches][::-1]
        for batch in batches:
            job = jobs.pop()
            # On Windows, a wait without a timeout ignores Ctrl-C.
            while not wait([job], timeout=0.1).done:
                pass
            records = job.result()
            yield measure_files(batch) if records is None else records
