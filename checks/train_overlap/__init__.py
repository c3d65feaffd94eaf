"""Test images, identities or cities that the model was trained on.

A test image in the training list is an error. It is the same image if it has the same path or bytes, or the
same benchmark-style name. A test identity or city in training is a warning. Training ids that merely count up
from 0 or 1 on their own, as in MSMT17 and in every toolbox's loader, are no overlap, unless a training
identity's folder holds test images too. Under the `wildlife` preset, known individuals are normal, and the
training images may be the gallery. One trial that scores far below all the others is a warning: a model that
was trained for one split has seen the test identities of the other splits.

Remedy: split by identity before training.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from reid_audit.plugin import (
    BLANK,
    Declaration,
    Experiment,
    Finding,
    Images,
    Side,
    Trial,
    Unavailable,
    check,
    count,
    encode,
    error,
    listing,
    on_both_sides,
    passed,
    percent,
    warning,
)

from .training import in_training, shared_folders, shared_identities

# A trial stands out among this many, if it lies both so many deviations and so far below the others' mean.
FEWEST_TRIALS, DEVIATIONS, LEAST_GAP = 5, 6, 0.05


@check("train-overlap", only="identities")
def one_model_on_every_split(trials: Sequence[Trial]) -> Iterator[Finding]:
    if len(trials) < FEWEST_TRIALS:
        return
    worst, *others = sorted(trials, key=lambda trial: trial.metrics["mAP"])
    own, rest = worst.metrics["mAP"], np.array([trial.metrics["mAP"] for trial in others])
    if rest.mean() - own > max(LEAST_GAP, DEVIATIONS * rest.std(ddof=1)):
        yield warning(
            f"{worst.name} has mAP {percent(own)}, and the other trials have {percent(rest.min())} to "
            f"{percent(rest.max())}. That happens when the model of {worst.name} is tested on every split: "
            "it was trained on the test identities of the others.",
            "Train one model for each split, and test it on that split alone. If you did, look at why that "
            "trial failed.",
        )


@check("train-overlap")
def seen_in_training(
    experiment: Experiment, declaration: Declaration, images_if_any: Images | None
) -> Iterator[Finding]:
    if experiment.train is None:
        raise Unavailable("Supply the training list: train.csv, or train.txt with file names.")
    closed_set = declaration.preset == "wildlife"
    query, gallery = in_training(experiment, images_if_any)
    gallery = gallery[:0] if closed_set else gallery
    if query.size or gallery.size:
        message = f"{on_both_sides(query.size, gallery.size, 'are')} in the training set."
        yield error(message, "Take them out of training, and train again.", query, gallery)
        return
    if experiment.places:
        yield _shared_cities(experiment, experiment.train)
        return
    shared, separately_numbered = shared_identities(experiment)
    where = "ids"
    if (
        not closed_set
        and (separately_numbered or not shared.names)
        and (same := shared_folders(experiment)).names
    ):
        shared, separately_numbered, where = same, False, "both lists have images in the folders"
    if closed_set:
        yield passed("No query image is in training. Known individuals are normal under this preset.")
    elif separately_numbered:
        yield passed(
            "No test image is in training. Training ids are numbered on their own, "
            "so identities cannot be compared."
        )
    elif shared.query.any() or shared.gallery.any():
        yield warning(
            f"{count(len(shared.names), 'test identity', 'are')} in the training set too ({where} "
            f"{listing(shared.names)}).",
            "Benchmark by identity. If the individuals are meant to be known, declare --protocol wildlife.",
            np.flatnonzero(shared.query),
            np.flatnonzero(shared.gallery),
        )
    else:
        yield passed(
            f"No test image or identity is among the {count(len(experiment.train), 'training image')}."
        )


def _shared_cities(experiment: Experiment, train: Side) -> Finding:
    (trained, query, gallery), names = encode(
        [side.column("city") for side in (train, experiment.query, experiment.gallery)]
    )
    shared = np.setdiff1d(np.intersect1d(trained, np.concatenate([query, gallery])), [BLANK])
    if not shared.size:
        return passed(
            "No test image or city is in the training set."
            if names
            else "No test image is in the training set."
        )
    return warning(
        f"{count(shared.size, 'test city', 'are')} in the training set too "
        f"({listing(names[code] for code in shared)}).",
        "Benchmark by city, so that the model has never seen the test streets.",
        np.flatnonzero(np.isin(query, shared)),
        np.flatnonzero(np.isin(gallery, shared)),
    )
