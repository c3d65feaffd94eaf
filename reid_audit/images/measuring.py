"""Measure many images: each distinct file once, in parallel, and not again on the next run."""

import os
import stat
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, fields
from itertools import compress, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reid_audit.images.decoding import MAX_FILE_BYTES, RECORD
from reid_audit.images.workers import measure_in_batches
from reid_audit.support.arrays import Bools, Floats, Ints, Texts

# A plain picture has little detail at any scale. A blurred one has lost only the fine detail, so its
# sharpness is under these parts of the variances of its thumbnail's Laplacian and of the thumbnail itself.
_OF_COARSE_DETAIL, _OF_CONTRAST = 0.03, 0.008
_USUAL_LIMIT = 100
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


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

    def blurred(self, limit: float) -> Bools:
        """The sharpness is under the limit, and not merely because the picture is plain or dark."""
        blurred: Bools = self.sharpness < limit
        grey = self.thumbnail[blurred] @ _LUMA
        laplacian = np.diff(grey, 2, axis=1)[:, :, 1:-1] + np.diff(grey, 2, axis=2)[:, 1:-1]
        least = _OF_COARSE_DETAIL * laplacian.var(axis=(1, 2)) + _OF_CONTRAST * grey.var(axis=(1, 2))
        # A user who raises the limit asks for slighter blur too. Under 0.01 the picture is flat.
        blurred[blurred] = self.sharpness[blurred] + 0.01 < least * max(1, limit / _USUAL_LIMIT)
        return blurred


def measure_images(paths: Sequence[str | Path | None], advance: Callable[[int], None]) -> Measurements:
    """Measure every path. The counts given to `advance`, on the calling thread, add up to `len(paths)`."""
    from reid_audit.images.cache import Cache, cache_key

    numbers: dict[str | Path | None, int] = {}
    number_of_row = np.array([numbers.setdefault(path, len(numbers)) for path in paths], np.intp)
    rows_per_file = np.bincount(number_of_row)
    missing = np.zeros(len(numbers), bool)
    sizes = np.zeros(len(numbers), np.int64)
    files: dict[int, str] = {}
    keys: dict[int, bytes] = {}
    for path, number in numbers.items():
        if path is None:
            continue
        try:
            status = os.stat(path)
        except (OSError, ValueError) as error:
            missing[number] = not isinstance(error, PermissionError)
            continue
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
            files[number] = str(path if os.path.isabs(path) else Path(path).absolute())
            sizes[number] = status.st_size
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
        waiting = iter(files)
        with closing(measure_in_batches(list(files.values()), int(sizes[list(files)].sum()))) as batches:
            for measured in batches:
                batch = list(islice(waiting, len(measured)))
                records[batch] = measured
                # A failure may be temporary, as with a network drive, so it is not cached.
                kept = [number for number in compress(batch, measured["width"]) if number in keys]
                cache.write({keys[number]: record_bytes[number].tobytes() for number in kept})
                advance(int(rows_per_file[batch].sum()))

    rows = number_of_row if len(numbers) < len(paths) else slice(None)
    columns = {name: records[name][rows] for name in RECORD.names or ()}
    readable = columns["width"] > 0
    columns["sharpness"][~readable] = np.nan
    columns["exif_time"] = columns["exif_time"].astype(str).astype(object)
    return Measurements(readable=readable, missing=missing[number_of_row], **columns)
