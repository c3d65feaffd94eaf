"""Measure many images: each distinct file once, in parallel, and not again on the next run."""

import os
import stat
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, fields
from itertools import takewhile
from pathlib import Path
from threading import Event

import numpy as np
from numpy.typing import NDArray

from reid_audit.arrays import Array, Bools, Floats, Ints, Texts
from reid_audit.pixels.decoding import MAX_FILE_BYTES, RECORD, measure_files, strict_decoding

MAX_BATCH = 256
MAX_THREADS = 8


@dataclass(frozen=True, eq=False)
class Measurements:
    """One entry per path. Where `readable` is false, sharpness is NaN, the time is "" and the rest is 0."""

    readable: Bools
    # A path was given and there is no such file.
    missing: Bools
    width: Ints
    height: Ints
    digest: NDArray[np.uint64]
    phash: NDArray[np.uint64]
    sharpness: Floats
    # Rows x 32 high x 16 wide x RGB, whatever the image's shape.
    thumbnail: NDArray[np.uint8]
    exif_time: Texts

    def take(self, rows: Ints | Bools | slice) -> "Measurements":
        return Measurements(*(getattr(self, field.name)[rows] for field in fields(self)))


def measure_images(paths: Sequence[Path | None], advance: Callable[[int], None]) -> Measurements:
    """Measure every path. The counts given to `advance`, on the calling thread, add up to `len(paths)`."""
    from reid_audit.pixels.cache import Cache, cache_key

    numbers: dict[Path | None, int] = {}
    number_of_row = np.array([numbers.setdefault(path, len(numbers)) for path in paths], np.intp)
    rows_per_file = np.bincount(number_of_row)
    missing = np.zeros(len(numbers), bool)
    files: dict[int, str] = {}
    keys: dict[int, bytes] = {}
    for path, number in numbers.items():
        if path is None:
            continue
        try:
            status = path.stat()
        except (OSError, ValueError) as error:
            missing[number] = not isinstance(error, PermissionError)
            continue
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
            files[number] = str(path)
            if key := cache_key(files[number], status):
                keys[number] = key

    records = np.zeros(len(numbers), RECORD)
    record_bytes = records.view(f"V{RECORD.itemsize}")
    with closing(Cache()) as cache:
        number_of_key = {key: number for number, key in keys.items()}
        for key, record in cache.read(list(number_of_key)):
            record_bytes[number_of_key[key]] = record
            del files[number_of_key[key]]
        advance(len(paths) - int(rows_per_file[list(files)].sum()))
        with closing(_measure_in_threads(files)) as batches:
            for batch, measured in batches:
                records[batch] = measured
                # A failure may pass, as with a network drive, so it is not remembered.
                cache.write(
                    {keys[n]: record_bytes[n].tobytes() for n in batch if n in keys and records[n]["width"]}
                )
                advance(int(rows_per_file[batch].sum()))

    columns = {name: records[name][number_of_row] for name in RECORD.names or ()}
    readable = columns["width"] > 0
    columns["sharpness"][~readable] = np.nan
    columns["exif_time"] = columns["exif_time"].astype(str).astype(object)
    return Measurements(readable=readable, missing=missing[number_of_row], **columns)


def _measure_in_threads(files: dict[int, str]) -> Generator[tuple[list[int], Array]]:
    """Threads, because processes would import the caller's script again on macOS and Windows."""
    if not files:
        return
    numbers = list(files)
    threads = min(MAX_THREADS, os.cpu_count() or 1)
    size = min(MAX_BATCH, 1 + len(numbers) // (8 * threads))
    batches = [numbers[start : start + size] for start in range(0, len(numbers), size)]
    stopped = Event()
    pool = ThreadPoolExecutor(threads)
    with strict_decoding():
        try:
            jobs = [
                pool.submit(
                    measure_files, takewhile(lambda _: not stopped.is_set(), map(files.__getitem__, batch))
                )
                for batch in batches
            ][::-1]
            for batch in batches:
                job = jobs.pop()
                # On Windows, a wait without a timeout is deaf to Ctrl-C.
                while not wait([job], timeout=0.1).done:
                    pass
                yield batch, job.result()
        finally:
            stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)
