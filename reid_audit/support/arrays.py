"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
# Every cell is a `str`; a blank cell is "".
Texts = NDArray[np.object_]
# Columns of equal length, by name.
Table = dict[str, Texts]
