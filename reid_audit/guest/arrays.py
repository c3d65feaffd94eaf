"""Reads NumPy arrays and torch tensors alike, a part at a time, so that nothing large is copied."""

import sys
import zlib
from typing import Any, Iterator, List, Optional, Sequence, Tuple

import numpy as np

_BLOCK_VALUES = 1 << 20


def is_array(value: object) -> bool:
    tensor = getattr(sys.modules.get("torch"), "Tensor", np.ndarray)
    return issubclass(type(value), (np.ndarray, tensor))


def to_numpy(value: Any) -> Any:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        # NumPy has no bfloat16.
        return (value.float() if "bfloat16" in str(value.dtype) else value).numpy()
    if isinstance(value, (list, tuple)) and value and hasattr(value[0], "shape"):
        return np.stack([to_numpy(each) for each in value])
    if (
        isinstance(value, (list, tuple))
        and len({len(each) for each in value if isinstance(each, (list, tuple))}) > 1
    ):
        # NumPy would print a warning.
        raise ValueError("its rows differ in length")
    return np.asarray(value)


def shape_of(value: Any) -> Tuple[int, ...]:
    return tuple(value.shape)


def as_labels(value: Any) -> Optional[List[Any]]:
    """One plain value for each image, or None if this is no list of labels."""
    array = to_numpy(value)
    if sum(size > 1 for size in array.shape) > 1:
        return None
    if array.dtype.kind == "f" and np.isfinite(array).all() and (array == np.round(array)).all():
        array = array.astype(np.int64)
    labels: List[Any] = array.ravel().tolist()
    if array.dtype.kind in "biufU":
        return labels
    if not all(isinstance(each, (str, bytes, int, float, np.generic)) for each in labels):
        return None
    return [each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in labels]


def spread(size: int, count: int) -> List[int]:
    """Up to `count` positions, from the first to the last."""
    return sorted({int(each) for each in np.linspace(0, size - 1, count)})


def blocks(array: Any) -> Iterator[Any]:
    step = _BLOCK_VALUES // max(array.shape[1], 1) + 1
    for start in range(0, array.shape[0], step):
        yield to_numpy(array[start : start + step])


def write_rows(path: str, shape: Sequence[int], parts: Iterator[Any]) -> None:
    with open(path, "wb") as file:
        for at, part in enumerate(parts):
            if at == 0:
                header = {"descr": part.dtype.str, "fortran_order": False, "shape": tuple(shape)}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(np.ascontiguousarray(part).data)


def fingerprint(array: Any) -> int:
    """Tells one array from another by a few rows."""
    return zlib.crc32(to_numpy(array[spread(array.shape[0], 16)]).tobytes())
