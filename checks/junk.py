"""Junk and distractors.

Id -1 marks junk, which is ignored. Id 0, where no query has it, marks distractors, which are wrong answers. A
claim that needs the junk scored or the distractors removed is an error. A large id that no query has may be
junk under another number, and is a note, unless there are several such ids: those are just people.

Remedy: remove id -1 before scoring, and keep everything else.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    BLANK,
    DISTRACTOR_ID,
    JUNK_ID,
    Experiment,
    Finding,
    Protocol,
    Truth,
    Verdict,
    WhatIf,
    check,
    count,
    figures,
    note,
    passed,
)

# An id must be large in all three ways to look like junk.
FEWEST_IMAGES, TIMES_THE_USUAL, SHARE_OF_GALLERY = 10, 5, 0.02
# Junk has one or two ids. More large ids without a query are people, and only one far larger stands out.
MOST_JUNK_IDS = 2


@check("junk", only="identities")
def junk_images(
    experiment: Experiment, truth: Truth, protocol: Protocol, verdict: Verdict | None, what_if: WhatIf
) -> Iterator[Finding]:
    ids = experiment.codes("id")
    if truth.junk.any() and not (verdict and verdict.needs("junk-kept")):
        ignored = protocol.junk == "ignore"
        other = "keep" if ignored else "ignore"
        # Junk takes part in re-ranking, so its effect there would cost the whole computation again.
        changed = None if protocol.rerank or protocol.query_expansion else what_if.result(junk=other)
        outcome = (
            f" {'Scored as a person' if ignored else 'Ignored'}, it would give {figures(changed.metrics)}."
            if changed
            else ""
        )
        yield note(
            f"{count(truth.junk.sum(), 'gallery image', 'are')} junk (id -1). "
            f"Junk is {'ignored' if ignored else 'scored, as declared'}.{outcome}",
            "Nothing to change, so long as your loader or evaluator removes id -1.",
            np.flatnonzero(ids.named(JUNK_ID)[0]),
            np.flatnonzero(truth.junk),
            effect=what_if(junk=other) if changed else None,
        )
    sizes = np.bincount(ids.gallery[(ids.gallery != BLANK) & ~truth.junk], minlength=len(ids.names))
    asked = np.isin(np.arange(len(sizes)), ids.query)
    large = max(FEWEST_IMAGES, TIMES_THE_USUAL * np.median(sizes[asked]), SHARE_OF_GALLERY * len(ids.gallery))
    is_large = ~asked & (sizes >= large)
    if DISTRACTOR_ID in ids.names and is_large[code := ids.names.index(DISTRACTOR_ID)]:
        is_large[code] = False
        yield passed(f"{count(sizes[code], 'distractor')} (id 0) count as wrong answers.")
    if is_large.sum() > MOST_JUNK_IDS:
        is_large &= sizes >= TIMES_THE_USUAL * np.median(sizes[is_large])
    for code in np.flatnonzero(is_large).tolist():
        yield note(
            f"Id {ids.names[code]} has {count(sizes[code], 'gallery image')} and no query, "
            "so it may be junk. It is scored as a wrong answer.",
            "If it is junk, label it -1.",
            gallery=np.flatnonzero(ids.gallery == code),
        )
