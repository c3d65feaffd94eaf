"""A prediction file that the official toolbox would reject, or score unfairly.

A key that is repeated within a list, a query that is listed twice or not at all, and a key that is not in
the data set are errors. Each keeps its rank and counts as a miss. Lists shorter than the largest k are a
warning, since recall beyond their end only repeats the last value. Panoramas and frames outside the subtask
are a note: they take up ranks, as they do in the official toolbox.

Remedy: write one line per query, with its key and then at least 20 distinct database keys, best first.
`reid-audit fix` writes such a file from descriptors.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    Bools,
    Experiment,
    Finding,
    Protocol,
    Truth,
    Unavailable,
    check,
    count,
    error,
    note,
    passed,
    predicted,
    warning,
)


@check("predictions", only="places")
def prediction_file(
    experiment: Experiment,
    original: Experiment,
    protocol: Protocol,
    truth: Truth,
) -> Iterator[Finding]:
    if not experiment.has_predictions:
        raise Unavailable("Supply a prediction file with --predictions.")
    scores = predicted.PredictedScores(experiment)
    lists, lines = scores.lists, scores.predictions.lines
    listed = Counter(line.query for line in lines)
    present = np.array([key in listed for key in scores.query_keys])
    # The toolbox asks only for the queries that it scores.
    needed: Bools = (
        truth.has_match
        if protocol.unmatched == "drop" and protocol.truth != "none"
        else np.ones(len(lists), bool)
    )
    if (missing := np.flatnonzero(needed & ~present)).size:
        yield error(
            f"{count(missing.size, 'query', 'have')} no line, such as {scores.query_keys[missing[0]]}. "
            "Each is a miss.",
            "Write a line for every query.",
            missing,
        )
    if (twice := np.flatnonzero([listed[key] > 1 for key in scores.query_keys])).size:
        yield error(
            f"{count(twice.size, 'query', 'have')} several lines, such as {scores.query_keys[twice[0]]}. "
            "The first was scored.",
            "Write each query once.",
            twice,
        )
    if (repeating := np.flatnonzero((lists == predicted.REPEATED).any(axis=1))).size:
        example = scores.entries[repeating[0]][np.argmax(lists[repeating[0]] == predicted.REPEATED)]
        yield error(
            f"{count(repeating.size, 'list', 'repeat')} a key, such as {example}. A repeat is a miss.",
            "List each database key once.",
            repeating,
        )

    query_keys, gallery_keys = (set(predicted.unit_keys(side)) for _, side in original.sides())
    outside = [
        (row, scores.entries[row][place]) for row, place in np.argwhere(lists == predicted.UNKNOWN).tolist()
    ]
    unknown = [(row, entry) for row, entry in outside if not gallery_keys.issuperset(entry.split(","))]
    strangers = [line for line in lines if not query_keys.issuperset(line.query.split(","))]
    if unknown:
        message = (
            f"{count(len(unknown), 'entry', 'are')} not in the database, such as {unknown[0][1]}. "
            "Each is a miss."
        )
        yield error(
            message, "Check that the file was made for these cities.", sorted({row for row, _ in unknown})
        )
    if strangers:
        message = (
            f"{count(len(strangers), 'line', 'start')} with a key that is no query's, "
            f"such as line {strangers[0].number}: {strangers[0].query}."
        )
        yield error(message, "Check that the file was made for these cities, or choose them with --cities.")
    if wasted := len(outside) - len(unknown):
        message = (
            f"{count(wasted, 'entry', 'are')} panoramas, or outside the subtask or its windows. "
            "They take up ranks as misses."
        )
        yield note(
            message,
            "Rank only the subtask's database.",
            sorted({row for row, _ in set(outside) - set(unknown)}),
        )

    lengths, deepest = (
        (lists != predicted.NOTHING).sum(axis=1),
        min(max(protocol.ranks), len(experiment.gallery)),
    )
    if (short := np.flatnonzero(needed & present & (lengths < deepest))).size:
        yield warning(
            f"{count(short.size, 'list', 'hold')} fewer than {deepest} entries, "
            f"and as few as {lengths[short].min()}, so recall beyond that only repeats the last value.",
            f"Write at least {deepest} entries per query, or report only the ranks that the lists reach.",
            short,
        )
    yield passed(f"{count(len(lines), 'line', 'were')} read.")
