"""`reid_audit.save` where reid-audit is not installed. The real one is called once the program has ended."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, Dict

import numpy as np

from ..arrays import to_numpy
from . import spool

ARGUMENTS_FILE = "arguments.json"
ARRAYS_FILE = "arrays"
_latest: Dict[str, str] = {}


def save(folder: Any, **arguments: Any) -> Path:
    """Save features and labels for `reid-audit run`. The folder is written when the program ends."""
    _record(os.path.abspath(folder), arguments)
    return Path(folder)


@spool.never_raises
def _record(target: str, arguments: Dict[str, Any]) -> None:
    folder = spool.new_folder()
    with open(os.path.join(folder, ARRAYS_FILE), "wb") as arrays:
        plain = _plain(arguments, arrays)
    with open(os.path.join(folder, ARGUMENTS_FILE), "w") as file:
        file.write(json.dumps(plain))
    spool.log("saved", folder=target, arguments=os.path.basename(folder), cwd=os.getcwd())
    spool.remove_folder(_latest.get(target))
    _latest[target] = folder


def _plain(value: Any, arrays: BinaryIO) -> Any:
    """For JSON. A mapping becomes {"items": ...}, and an array {"offset": its place in `arrays`}."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        names = getattr(value, "columns", value)
        return {"items": {str(name): _plain(value[name], arrays) for name in names}}
    if isinstance(value, (np.integer, np.str_, np.bool_)):
        return value.item()
    if hasattr(value, "shape"):
        array = to_numpy(value)
        if array.dtype.kind == "O":
            return _plain(array.tolist(), arrays)
        offset = arrays.tell()
        np.save(arrays, array, allow_pickle=False)
        return {"offset": offset}
    if isinstance(value, Iterable) and not isinstance(value, (str, bytes)):
        return [_plain(each, arrays) for each in value]
    return os.fsdecode(value) if isinstance(value, bytes) else str(value)
