"""Cameras that each side numbered on its own, with no file names to say so."""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import Alignment, Experiment, Finding, Floats, Ints, Truth, check, listing, warning

from .numbering import agreement_of_shifted_rows
from .relabelling import NUMBER_ONCE

SAMPLED_PAIRS, FEWEST_PAIRS, MOST_CAMERAS = 2048, 6, 64
# In standard errors: for one camera, and for all of them together.
LIKELY, SURE = 2.5, 8


@check("labels", only="identities")
def cameras_numbered_on_each_side(
    experiment: Experiment, truth: Truth, alignment: Alignment
) -> Iterator[Finding]:
    cameras = experiment.codes("camera")
    fewer, more = sorted((np.unique(cameras.query), np.unique(cameras.gallery)), key=len)
    counts_up = np.array_equal(fewer, np.arange(len(fewer))) and all(map(str.isdecimal, cameras.names))
    if experiment.query.named or not counts_up or not 1 < len(fewer) <= len(more) <= MOST_CAMERAS:
        return
    pairs = np.flatnonzero(truth.matching)
    pairs = np.random.default_rng(0).choice(pairs, min(len(pairs), SAMPLED_PAIRS), replace=False)
    query, gallery = (rows[pairs] for rows in truth.pairs)
    # Where no match is from the query's own camera, the most alike are just those from a similar one.
    if not cameras.same(query, gallery).any():
        return
    similarities = alignment.similarities(query, gallery)
    usable = np.isfinite(similarities) & (cameras.query[query] >= 0) & (cameras.gallery[gallery] >= 0)
    partners = dict(
        _partners(cameras.query[query][usable], cameras.gallery[gallery][usable], similarities[usable])
    )
    sureties = np.array([surety for _, surety in partners.values()])
    if len({partner for partner, _ in partners.values()}) > 1 and sureties.sum() > SURE * np.sqrt(
        len(partners)
    ):
        # Shifted rows move the cameras too, and `id-order` reports those.
        if agreement_of_shifted_rows(experiment, alignment) > alignment.standing.mean + 0.01:
            return
        swaps = (f"{cameras.names[own]} with {cameras.names[other]}" for own, (other, _) in partners.items())
        yield warning(
            "The cameras seem numbered for each side on its own: matches look most alike where the query's "
            f"camera and the gallery's have different numbers ({listing(swaps)}). If so, the camera rule "
            "lets the easiest matches in, and the figures are too high. Nothing was renumbered.",
            NUMBER_ONCE,
        )


def _partners(query: Ints, gallery: Ints, similarities: Floats) -> Iterator[tuple[int, tuple[int, float]]]:
    """Query cameras whose matches are most alike under another number: that number, and how sure it is."""
    for own in np.unique(query).tolist():
        groups = {
            each: similarities[(query == own) & (gallery == each)] for each in np.unique(gallery).tolist()
        }
        groups = {each: values for each, values in groups.items() if len(values) >= FEWEST_PAIRS}
        if len(groups) < 2:
            continue
        best = max(groups, key=lambda each: groups[each].mean())
        # Two cameras may overlap, so a camera with matches under its own number is held to those.
        rest = groups.get(own, np.concatenate([values for each, values in groups.items() if each != best]))
        error = max(similarities[query == own].std(), 1e-6) * np.sqrt(1 / len(groups[best]) + 1 / len(rest))
        surety = float((groups[best].mean() - rest.mean()) / error)
        if surety > LIKELY:
            yield own, (best, surety)
