"""One crafted input, and the file that carries all of them to the evaluator's process."""

from typing import Any, Dict, List, Mapping, Optional, Sequence, Tuple

import numpy as np

# Every ranked list is longer than this, except in the cases that are short on purpose.
MAX_RANK = 50
# What an evaluator takes. Each form has its own list of cases.
MATRIX, FEATURES, ONE_SET = FORMS = ("matrix", "features", "one set")
_LARGE = 1000

# One array for each of "features", "id", "camera", "sequence" and "clothes".
Columns = Dict[str, Any]


class Case:
    def __init__(self, query: Columns, gallery: Columns) -> None:
        self.query, self.gallery = query, gallery
        self._matrices: Dict[str, Any] = {}

    @property
    def one_set(self) -> bool:
        return self.query is self.gallery

    @property
    def shape(self) -> Tuple[int, int]:
        return len(self.query["id"]), len(self.gallery["id"])

    @property
    def is_square(self) -> bool:
        return self.shape[0] == self.shape[1]

    @property
    def is_large(self) -> bool:
        return max(self.shape) > _LARGE

    def column(self, part: str, side: Optional[str] = None) -> Any:
        """With no side it covers all the images, queries first."""
        if side is None and not self.one_set:
            return np.concatenate([self.query[part], self.gallery[part]])
        return (self.gallery if side == "gallery" else self.query)[part]

    @property
    def shares_clothes(self) -> bool:
        return len(set(self.gallery["clothes"])) < self.shape[1]

    def matrix(self, part: str = "distances") -> Any:
        """One row per query of "distances", "similarities" or ranked "indices"."""
        if not self._matrices:
            query, gallery = (unit(side["features"].astype(float)) for side in (self.query, self.gallery))
            cosines = query.dot(gallery.T)
            # A square matrix may be read transposed, so its columns must keep their order too.
            distances = _spaced(-cosines) if self.is_square else np.array([_spaced(-row) for row in cosines])
            if self.one_set:
                np.fill_diagonal(distances, 0)
            self._matrices = {"distances": distances, "scores": distances, "similarities": 1 - distances}
        if part not in self._matrices:
            self._matrices[part] = np.argsort(self._matrices["distances"], axis=1, kind="mergesort")
        return self._matrices[part]


def _spaced(values: Any) -> Any:
    """Values in the same order, spaced evenly from 0 to 2 so that rounding cannot reorder them."""
    levels, level = np.unique(values, return_inverse=True)
    return (2 * (level.reshape(values.shape) + 1) / (len(levels) + 1)).astype(np.float32)


def unit(features: Any) -> Any:
    return features / np.linalg.norm(features, axis=1, keepdims=True)


def write_cases(path: str, by_form: Mapping[str, Sequence[Case]]) -> None:
    arrays = {
        f"{form}.{number}.{side}.{part}": values
        for form, cases in by_form.items()
        for number, case in enumerate(cases)
        for side, columns in (("query", case.query), ("gallery", case.gallery))
        for part, values in columns.items()
    }
    np.savez(path, **arrays)


def read_cases(path: str, form: str) -> List[Case]:
    found: Dict[int, Dict[str, Columns]] = {}
    with np.load(path) as arrays:
        for key in arrays.files:
            its_form, number, side, part = key.split(".")
            if its_form == form:
                found.setdefault(int(number), {}).setdefault(side, {})[part] = arrays[key]
    gallery = "query" if form == ONE_SET else "gallery"
    return [Case(found[number]["query"], found[number][gallery]) for number in sorted(found)]
