"""Images that seem to carry the wrong id.

It lists images that lie far closer to another identity than to their own, pairs of ids that seem to be one
individual, and ids that seem to be two. It is a note and never changes the audited figure, since a model
cannot grade its own labels. docs/reference/soundness.md has the method and the review table.

Remedy: `run --review FILE` writes the suspects as CSV. Look at the pictures, put `yes` under `accept`
where the suggestion is right, and pass the file to `fix --review`.
"""

from collections.abc import Iterator, Sequence
from itertools import count as numbers_from

import numpy as np

from reid_audit.plugin import (
    Copies,
    Experiment,
    Finding,
    Result,
    Texts,
    Truth,
    Unavailable,
    WhatIf,
    check,
    count,
    listing,
    note,
    passed,
)

from .identities import Identities
from .suspects import Suspect, one_individual, two_individuals, wrong_ids

FEWEST_IMAGES = 20
# The effect is measured on samples of the queries. Each has at most so many queries, and so many matches.
MOST_QUERIES, MOST_MATCHES = 200, 200_000
_WORDS = {
    "wrong id": ("image", "", "to show another id"),
    "one individual": ("pair", " of ids", "to be one individual"),
    "two individuals": ("id", "", "to be two individuals"),
}


@check("mislabels", only="identities")
def mislabels(
    experiment: Experiment, truth: Truth, copies: Copies, audited: Result, what_if: WhatIf
) -> Iterator[Finding]:
    if not experiment.has_features:
        raise Unavailable("Supply features; a matrix does not compare gallery images with each other.")
    people = Identities(experiment, truth, copies)
    if len(people.codes) < 2 or people.sizes[people.sizes > 1].sum() < FEWEST_IMAGES:
        raise Unavailable(f"Supply {FEWEST_IMAGES} or more images of identities that have two or more.")
    people.measure()
    suspects = _suspects(people, experiment)
    if not suspects:
        yield passed(f"None of {count(len(people.rows), 'image')} clearly shows another identity.")
        return

    new_ids, names = _suggested_ids(suspects, people, experiment), experiment.codes("id").names
    shown = people.rows[[each.images[0] for each in suspects]]
    old_ids = [names[code] for code in experiment.codes("id").both[shown]]
    values = [
        f"id {old}{'' if each.identity is None else f' may be id {new}'}: {each.evidence}"
        for each, old, new in zip(suspects, old_ids, new_ids, strict=True)
    ]
    metric, change = _effect(
        experiment, audited, what_if, _corrected(experiment, suspects, people, new_ids, copies)
    )
    yield note(
        f"{_summary(suspects)}. Correcting all would move {metric} by about {100 * change:+z.1f}.",
        "Look at the pairs. `run --review FILE` lists them; `fix --review FILE` applies those you accept.",
        *experiment.by_side(shown),
        pairs=[
            (experiment.side_and_row(row), experiment.side_and_row(people.rows[each.witness]))
            for row, each in zip(shown, suspects, strict=True)
        ],
        details={
            "values": values,
            "suspects": list(_listed(suspects, new_ids, people, experiment)),
            "if-all-are-corrected": {metric: change},
        },
    )


def _suspects(people: Identities, experiment: Experiment) -> list[Suspect]:
    """The search makes fewer products of two features than scoring does."""
    most_products = len(experiment.query) * len(experiment.gallery) // 4
    merged = list(one_individual(people, most_products))
    wrong = list(wrong_ids(people, most_products))
    explained = np.concatenate([[], *(each.images for each in merged + wrong)])
    # A change of clothes makes two groups of one person.
    divided = [] if experiment.has("clothes") else list(two_individuals(people, explained))
    return wrong + merged + divided


def _suggested_ids(suspects: Sequence[Suspect], people: Identities, experiment: Experiment) -> list[str]:
    """An individual without an id gets the next free number."""
    names = experiment.codes("id").names
    free = numbers_from(
        max((int(name) for name in names if name.isdecimal() and len(name) < 99), default=0) + 1
    )
    return [
        str(next(free)) if each.identity is None else names[people.codes[each.identity]] for each in suspects
    ]


def _summary(suspects: Sequence[Suspect]) -> str:
    kinds = [each.kind for each in suspects]
    return listing(
        f"{count(number, noun)}{of_what} {'seems' if number == 1 else 'seem'} {claim}"
        for kind, (noun, of_what, claim) in _WORDS.items()
        if (number := kinds.count(kind))
    )


def _corrected(
    experiment: Experiment,
    suspects: Sequence[Suspect],
    people: Identities,
    new_ids: Sequence[str],
    copies: Copies,
) -> Texts:
    """Every row's id with all suggestions applied. An image's copies go with it."""
    by_image = np.full(len(copies.first), "", object)
    for each, name in zip(suspects, new_ids, strict=True):
        by_image[copies.first[people.rows[each.images]]] = name
    suggested = by_image[copies.first]
    return np.where(suggested == "", _id_cells(experiment), suggested)


def _id_cells(experiment: Experiment) -> Texts:
    return np.concatenate([side.column("id") for _, side in experiment.sides()])


def _effect(experiment: Experiment, audited: Result, what_if: WhatIf, new: Texts) -> tuple[str, float]:
    """Only the queries of the identities that lose or gain an image are scored again.

    A query that gets a new id changes far more than the others, so the two kinds are sampled apart.
    """
    ids, changed = experiment.codes("id"), new != _id_cells(experiment)
    gaining = np.flatnonzero(np.isin(ids.names, new[changed].astype(str)))
    concerned = np.isin(ids.query, np.concatenate([ids.both[changed], gaining]))
    metric, is_renamed = audited.metric_names[0], changed[: len(concerned)]
    if not concerned.any():
        return metric, 0.0
    # How many queries each sampled one stands for.
    scale = np.zeros(len(concerned))
    for kind in filter(len, map(np.flatnonzero, (is_renamed, concerned & ~is_renamed))):
        step = max((len(kind) - 1) // MOST_QUERIES, audited.ranking.matches[kind].sum() // MOST_MATCHES) + 1
        scale[kind[::step]] = len(kind) / len(kind[::step])
    queries = np.flatnonzero(scale)
    corrected = what_if.result(columns={"id": new}, queries=queries)
    (before, weights), (after, new_weights) = audited.weighted(metric), corrected.weighted(metric)
    total = before @ weights + scale[queries] @ (after * new_weights - (before * weights)[queries])
    weight = weights.sum() + scale[queries] @ (new_weights - weights[queries])
    return metric, float(total / max(weight, 1e-9) - audited.metric(metric))


def _listed(
    suspects: Sequence[Suspect], new_ids: Sequence[str], people: Identities, experiment: Experiment
) -> Iterator[dict[str, object]]:
    """One entry for each decision. That about two ids stands for all the images of the first."""

    def described(image: int) -> dict[str, object]:
        name, row = experiment.side_and_row(int(people.rows[image]))
        side = experiment.side(name)
        image_name = side.table["image"][row] if "image" in side.table else ""
        number = int(side.file_rows(np.array([row]))[0])
        return {"side": name, "row": number, "image": image_name, "id": side.table["id"][row]}

    for each, new_id in zip(suspects, new_ids, strict=True):
        for image in each.images[:1] if each.kind == "one individual" else each.images:
            yield {"kind": each.kind, **described(image), "suggested-id": new_id} | {
                "evidence": each.evidence,
                "compare-with": described(each.witness),
            }
