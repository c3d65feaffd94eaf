"""A file's bytes, and limits on the memory and work that they may ask for."""

import math
import mmap
from collections.abc import Sequence
from pathlib import Path

from reid_audit.formats.arrays.refusals import Refusal, damaged, truncated

# A mapping holds a file descriptor, and a folder may hold one small file for each image.
MAPPED_FROM_BYTES = 1 << 20
BASE_BYTES, BYTES_PER_FILE_BYTE = 256 << 20, 200
BASE_STEPS, STEPS_PER_FILE_BYTE = 1_000_000, 4
MAX_DEPTH = 32


class Source:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.data = _file_bytes(path)
        self.bytes_left = BASE_BYTES + BYTES_PER_FILE_BYTE * len(self.data)
        self.steps_left = BASE_STEPS + STEPS_PER_FILE_BYTE * len(self.data)

    def starts_with(self, *prefixes: bytes) -> bool:
        return bytes(self.data[:16]).startswith(prefixes)

    def reserve(self, shape: Sequence[int], itemsize: int = 1) -> None:
        """Call before making an array. An empty axis counts as 1, since callers loop over the others."""
        size = math.prod(max(length, 1) for length in shape) * max(itemsize, 1)
        if size > self.bytes_left:
            raise Refusal(
                f"would expand far beyond the {len(self.data):,} bytes on disk",
                "If the data is real, save it uncompressed with np.save.",
            )
        self.bytes_left -= size

    def spend(self, steps: int) -> None:
        """Counts work against the limit. With 0, it only raises if the limit was already passed."""
        self.steps_left -= steps
        if self.steps_left < 0:
            raise Refusal("holds far more items than a file of its size should")


def take(data: memoryview, start: int, length: int) -> memoryview:
    """A slice that must lie wholly inside the data."""
    if start < 0 or length < 0:
        raise damaged("it gives a negative size or position")
    if start + length > len(data):
        raise truncated(f"{length:,} bytes are declared where {max(len(data) - start, 0):,} remain")
    return data[start : start + length]


def sizes(values: object) -> tuple[int, ...]:
    """A shape or strides from a file, checked."""
    if (
        isinstance(values, tuple | list)
        and len(values) <= MAX_DEPTH
        and all(type(value) is int and 0 <= value < 2**63 for value in values)
    ):
        return tuple(values)
    raise damaged("an array has an impossible shape")


def _file_bytes(path: Path) -> memoryview:
    size = path.stat().st_size
    if not path.is_file():
        raise Refusal("is a folder or a device", "Name the array file itself.")
    if size == 0:
        raise truncated("it is empty")
    with path.open("rb") as file:
        if size >= MAPPED_FROM_BYTES:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        data = file.read()
    if data.startswith(b"version https://git-lfs"):
        raise Refusal("is a Git LFS pointer, not the data", "Run `git lfs pull`.")
    return memoryview(data)
