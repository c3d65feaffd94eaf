"""The measurements of an experiment's images."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from reid_audit.model.experiment import Experiment, Side, SideName
from reid_audit.support.arrays import Floats, Ints, Texts
from reid_audit.support.progress import display

if TYPE_CHECKING:
    from reid_audit.images.measuring import Measurements


@dataclass(frozen=True, eq=False)
class Images:
    # Queries first, then the gallery.
    both: "Measurements"
    queries: int

    @cached_property
    def query(self) -> "Measurements":
        return self.both.take(slice(self.queries))

    @cached_property
    def gallery(self) -> "Measurements":
        return self.both.take(slice(self.queries, None))

    def side(self, name: SideName) -> "Measurements":
        return self.query if name == "query" else self.gallery

    def near_copies(self, phash_radius: int) -> tuple[Ints, Floats]:
        """Pairs of rows in `both` that show the same picture, and how well their pixels correlate."""
        from reid_audit.images.near_copies import near_copies

        return near_copies(self.both, phash_radius)


class ImageStore:
    """Keeps the measurements while repairs change everything else about the experiment."""

    def __init__(self) -> None:
        # The two `image` columns that were measured last, and their measurements.
        self._last: tuple[Texts | None, Texts | None, Images] | None = None

    def of(self, experiment: Experiment) -> Images | None:
        """None when there are no images on disk."""
        if experiment.query.folder is None and experiment.gallery.folder is None:
            return None
        query, gallery = (side.table.get("image") for _, side in experiment.sides())
        if self._last is None or self._last[0] is not query or self._last[1] is not gallery:
            paths = image_paths(experiment.query) + image_paths(experiment.gallery)
            self._last = query, gallery, Images(measure_files(paths), len(experiment.query))
        return self._last[2]


def image_paths(side: Side) -> list[str | None]:
    """The paths are strings, since making a `Path` takes longer than reading a cached measurement."""
    folder = side.folder and str(side.folder.absolute())
    return [os.path.join(folder, name) if folder and name else None for name in side.column("image")]


def measure_files(paths: list[str | None]) -> "Measurements":
    from reid_audit.images.measuring import measure_images

    with display.get()(len(paths), "Reading images") as advance:
        return measure_images(paths, advance)
