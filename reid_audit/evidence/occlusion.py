"""How much of each person is hidden: as the labels state it, or else estimated from the pixels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.evidence.images import Images
from reid_audit.images.visibility import measured_occlusion
from reid_audit.model.experiment import Experiment
from reid_audit.model.finding import Unavailable
from reid_audit.model.labels import BLANK, DISTRACTOR_ID, JUNK_ID
from reid_audit.support.arrays import Floats
from reid_audit.tasks.truth import Truth


@dataclass(frozen=True, eq=False)
class Occlusion:
    """Shares from 0 to 1; NaN where unknown."""

    query: Floats
    gallery: Floats
    is_estimate: bool


def occlusion_of(experiment: Experiment, truth: Truth, images: Images | None) -> Occlusion:
    root = Path(experiment.source)
    try:
        stated = [measured_occlusion(side.table, root, side.label_source) for _, side in experiment.sides()]
    except InputError as problem:
        # No figure but the strict one needs this column, so the audit goes on without it.
        raise Unavailable(str(problem)) from problem
    if images is None or any(shares is not None for shares in stated):
        query, gallery = (
            np.full(len(side), np.nan) if shares is None else shares
            for shares, (_, side) in zip(stated, experiment.sides(), strict=True)
        )
        return Occlusion(query, gallery, is_estimate=False)

    from reid_audit.images.occlusion import cached_occlusion

    ids = experiment.codes("id")
    nobody = np.concatenate(ids.named(JUNK_ID))
    nobody[len(ids.query) :] |= truth.distractors & ids.named(DISTRACTOR_ID)[1]
    # The estimate compares colours, so each outfit counts as a person.
    outfits = np.unique(
        (experiment.codes("clothes").both + 1) * len(ids.names) + ids.both, return_inverse=True
    )[1]
    people, cameras = np.where(nobody | (ids.both == BLANK), BLANK, outfits), experiment.codes("camera").both
    if experiment.one_set:
        shares = cached_occlusion(images.gallery, people[len(ids.query) :], cameras[len(ids.query) :])
        return Occlusion(shares, shares, is_estimate=True)
    shares = cached_occlusion(images.both, people, cameras)
    return Occlusion(shares[: len(ids.query)], shares[len(ids.query) :], is_estimate=True)
