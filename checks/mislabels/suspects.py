"""Finds the images, and the identities, that stand far outside what is usual under this model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reid_audit.plugin import Bools, Floats, Ints

from .identities import Identities

# In robust standard deviations of the usual values.
UNUSUAL, VERY_UNUSUAL = 4, 4.6
# Only this share of the images, those that fit their own identity worst, is compared with all identities.
SEARCHED_SHARE = 0.1
SAMPLE = 400
# A suspect is closer to the other identity by this part of the usual fit.
FAR_CLOSER = 0.4
# Two identities are one if their images are this nearly as alike as the images of each.
AS_ALIKE = 0.85
# An identity is two if its groups are no more alike than this part of the usual cohesion.
AS_STRANGERS = 0.25
# How many deviations the usual cohesion lies above that of strangers. A poorer model cannot judge whole ids.
FAIR_MODEL, STRONG_MODEL = 3, 6
FEWEST_IDENTITIES = FEWEST_LOST = 8


@dataclass(frozen=True)
class Suspect:
    # "wrong id", "one individual" or "two individuals".
    kind: str
    # The images that would get another id. The first is shown, beside `witness`.
    images: Ints
    witness: int
    # The identity that they seem to show; None if it has no id yet.
    identity: int | None
    evidence: str


def wrong_ids(people: Identities, most_products: int) -> Iterator[Suspect]:
    judged = np.flatnonzero(np.isfinite(people.fit))
    searched = min(
        max(SAMPLE, int(SEARCHED_SHARE * len(judged))), max(SAMPLE, most_products // len(people.codes))
    )
    sample = judged[:: len(judged) // SAMPLE + 1]
    images = np.concatenate([sample, judged[np.argsort(people.fit[judged], kind="stable")[:searched]]])
    nearest, fit = people.nearest_other(people.vectors(images), people.of_image[images])
    margins = fit - people.fit[images]
    least = max(
        _limits(margins[: len(sample)], VERY_UNUSUAL)[1], FAR_CLOSER * np.median(people.fit[judged]), 1e-3
    )
    # An image that fits no identity is a bad picture, not a wrong label.
    is_suspect = (margins > least) & (fit >= np.quantile(people.fit[judged], 0.05))
    is_suspect[: len(sample)] = False
    # Where a whole camera fits nobody, the model has failed, and some images fit another id by luck.
    cameras, is_lost = people.cameras[judged] + 1, people.fit[judged] < np.median(people.fit[judged]) / 2
    has_failed = 2 * np.bincount(cameras, is_lost) > np.bincount(cameras) + FEWEST_LOST
    is_suspect &= ~has_failed[people.cameras[images] + 1]
    for at in sorted(np.flatnonzero(is_suspect), key=lambda at: -margins[at]):
        evidence = f"similarity {fit[at]:.2f}, against {people.fit[images[at]]:.2f} to its own id"
        yield Suspect(
            "wrong id", images[[at]], _closest(people, images[at], nearest[at]), nearest[at], evidence
        )


def one_individual(people: Identities, most_products: int) -> Iterator[Suspect]:
    is_clear = (people.sizes > 2) & (people.cohesion > np.median(people.cohesion[people.sizes > 1]) / 2)
    asked = np.flatnonzero(is_clear & people.is_asked)[: max(SAMPLE, most_products // len(people.codes))]
    if len(asked) < FEWEST_IDENTITIES or not _stands_clear(people, FAIR_MODEL):
        return
    # With this scale, the cosine between two centres is 1 for two samples of one individual.
    scale = np.where(is_clear, people.lengths / np.sqrt(np.abs(people.cohesion) + 1e-12), 0)
    nearest, likeness = people.nearest_other(people.centres[asked], asked, scale)
    likeness *= scale[asked]
    least, seen = max(AS_ALIKE, _limits(likeness, VERY_UNUSUAL)[1]), set[int]()
    for at in sorted(np.flatnonzero(likeness > least), key=lambda at: -likeness[at]):
        smaller, larger = sorted((asked[at], nearest[at]), key=lambda each: (people.sizes[each], -each))
        if not seen & {smaller, larger}:
            seen |= {smaller, larger}
            images = people.images_of(smaller)
            images = images[np.argsort(-people.fit[images], kind="stable")]
            evidence = f"the two ids are {min(likeness[at], 1):.0%} as alike as the images of each"
            yield Suspect("one individual", images, _closest(people, images[0], larger), larger, evidence)


def two_individuals(people: Identities, explained: Ints) -> Iterator[Suspect]:
    """`explained` are the images that seem to show another known identity."""
    cohesions = people.cohesion[people.sizes > 1]
    usual = float(np.median(cohesions))
    if not _stands_clear(people, FAIR_MODEL):
        return
    is_strong = _stands_clear(people, STRONG_MODEL)
    as_strangers = min(AS_STRANGERS * usual, _limits(cohesions)[0])
    loose = np.flatnonzero((people.sizes > 3) & (people.cohesion < _limits(cohesions, UNUSUAL / 2)[0]))
    for identity in sorted(loose.tolist(), key=lambda each: people.cohesion[each]):
        images = np.setdiff1d(people.images_of(identity), explained)
        if len(images) < 4:
            continue
        vectors = people.vectors(images)
        apart = _smaller_group(vectors)
        # Under a weaker model, the views of one individual from one camera make such a group too.
        spans_cameras = all(len(set(people.cameras[images[each]])) > 1 for each in (apart, ~apart))
        if apart.sum() < 2 or not (is_strong or spans_cameras):
            continue
        one, other = vectors[apart], vectors[~apart]
        between = float(one.mean(axis=0) @ other.mean(axis=0))
        within = min(_cohesion(one), _cohesion(other))
        if between < as_strangers and within > 0.75 * usual:
            witness = images[~apart][people.fit[images[~apart]].argmax()]
            evidence = f"similarity {between:.2f} between groups of {len(one)} and {len(other)} images"
            yield Suspect("two individuals", images[apart], witness, None, evidence)


def _stands_clear(people: Identities, deviations: float) -> bool:
    cohesions = people.cohesion[people.sizes > 1]
    return len(cohesions) >= FEWEST_IDENTITIES and _limits(cohesions, deviations)[0] > 0


def _limits(values: Floats, deviations: float = UNUSUAL) -> tuple[float, float]:
    """The range of the usual values. The suspects among them do not move it."""
    middle = np.median(values)
    reach = deviations * 1.4826 * np.median(np.abs(values - middle))
    return float(middle - reach), float(middle + reach)


def _closest(people: Identities, image: int, identity: int) -> int:
    images = people.images_of(identity)
    return int(images[(people.vectors(images) @ people.vectors(np.array([image]))[0]).argmax()])


def _smaller_group(vectors: Floats) -> Bools:
    """Two-means, started from the image that fits worst and the one least like that."""
    outlier = vectors[(vectors @ vectors.sum(axis=0)).argmin()]
    centres = np.stack([outlier, vectors[(vectors @ outlier).argmin()]])
    for _ in range(5):
        apart: Bools = (vectors @ centres.T).argmax(axis=1) == 0
        centres = np.stack([vectors[apart].sum(axis=0), vectors[~apart].sum(axis=0)])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-12
    return apart if 2 * apart.sum() <= len(apart) else ~apart


def _cohesion(vectors: Floats) -> float:
    total, size = vectors.sum(axis=0), len(vectors)
    return float((total @ total - size) / (size * (size - 1)))
