"""Each identity as the sum of its images' features, and how well each image fits its own."""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import BLANK, DISTRACTOR_ID, JUNK_ID, Copies, Experiment, Floats, Ints, Truth

ROWS_AT_ONCE = 2048


class Identities:
    """Rows number the queries first. Similarities are cosines of centred features, so strangers have about 0.

    Images are the positions in `rows`, and identities are the positions in `codes`.
    """

    def __init__(self, experiment: Experiment, truth: Truth, copies: Copies) -> None:
        self._experiment, ids = experiment, experiment.codes("id")
        labels = ids.both
        usable = np.concatenate([experiment.query.usable, experiment.gallery.usable])
        usable &= (labels != BLANK) & ~np.concatenate(ids.named(JUNK_ID))
        usable[len(ids.query) :] &= ~(truth.distractors & ids.named(DISTRACTOR_ID)[1])
        # A copy must not vouch for its original.
        usable &= (copies.first == np.arange(len(labels))) | (labels[copies.first] != labels)
        rows = np.flatnonzero(usable)
        self.rows = rows[np.argsort(labels[rows], kind="stable")]
        self.codes, self._starts, self.of_image, self.sizes = np.unique(
            labels[self.rows], return_index=True, return_inverse=True, return_counts=True
        )
        self.cameras = experiment.codes("camera").both[self.rows]
        self.is_asked = np.isin(self.codes, ids.query)

    def measure(self) -> None:
        sample = self._unit_rows(self.rows[:: len(self.rows) // 1000 + 1])
        self._mean = sample.mean(axis=0)
        sums, products = np.zeros((len(self.codes), sample.shape[1]), np.float32), np.zeros(len(self.rows))
        for identities in self._batches():
            first = self._starts[identities[0]]
            vectors = self.vectors(np.arange(first, first + self.sizes[identities].sum()))
            for identity in identities:
                start, end = self._starts[identity], self._starts[identity] + self.sizes[identity]
                sums[identity] = vectors[start - first : end - first].sum(axis=0)
                products[start:end] = vectors[start - first : end - first] @ sums[identity]
        squares = np.vecdot(sums, sums)
        self.centres: Floats = sums / np.sqrt(np.maximum(squares, 1e-12))[:, None]
        # Per image: the cosine to the centre of its identity's other images.
        others = np.sqrt(np.maximum(squares[self.of_image] - 2 * products + 1, 1e-12))
        self.fit: Floats = np.where(self.sizes[self.of_image] > 1, (products - 1) / others, np.nan)
        # Per identity: the mean cosine between two of its images, and the length of their mean.
        self.cohesion: Floats = (squares - self.sizes) / np.maximum(self.sizes * (self.sizes - 1), 1)
        self.lengths: Floats = np.sqrt(squares) / self.sizes

    def images_of(self, identity: int) -> Ints:
        return np.arange(self._starts[identity], self._starts[identity] + self.sizes[identity])

    def vectors(self, images: Ints) -> Floats:
        vectors = self._unit_rows(self.rows[images])
        vectors -= self._mean
        vectors /= np.sqrt(np.maximum(np.vecdot(vectors, vectors), 1e-12))[:, None]
        return vectors

    def nearest_other(self, vectors: Floats, own: Ints, scale: Floats | None = None) -> tuple[Ints, Floats]:
        """For each vector, the closest centre other than its own, and the cosine times that one's `scale`."""
        nearest, best = np.zeros(len(own), np.int64), np.zeros(len(own))
        step = (1 << 22) // len(self.codes) + 1
        for part in (slice(start, start + step) for start in range(0, len(own), step)):
            cosines = vectors[part] @ self.centres.T
            if scale is not None:
                cosines *= scale
            cosines[np.arange(len(cosines)), own[part]] = -np.inf
            nearest[part], best[part] = cosines.argmax(axis=1), cosines.max(axis=1)
        return nearest, best

    def _batches(self) -> Iterator[Ints]:
        cuts = np.flatnonzero(np.diff(self._starts // ROWS_AT_ONCE)) + 1
        yield from np.split(np.arange(len(self.codes)), cuts)

    def _unit_rows(self, rows: Ints) -> Floats:
        query, gallery = self._experiment.query, self._experiment.gallery
        is_query = rows < len(query)
        unit = gallery.pick(np.maximum(rows - len(query), 0))
        unit[is_query] = query.pick(rows[is_query])
        unit /= np.concatenate([query.norms, gallery.norms])[rows, None].astype(unit.dtype)
        return unit.astype(np.float32, copy=False)
