"""Which is scored when there are both features and a matrix, and what the matrix is."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from reid_audit.plugin import (
    Declaration,
    Experiment,
    Finding,
    Protocol,
    Repair,
    Result,
    Stage,
    StoredScores,
    WhatIf,
    check,
    figures,
    listing,
    note,
    passed,
    warning,
)

SAVE_BOTH = "If it is from another run, save both again."
POST_PROCESSED = re.compile(r"(?i)re[-_ ]?rank|jaccard|reciprocal|(?<![a-z])(?:rr|a?qe)(?![a-z])")
NOT_POST_PROCESSED = re.compile(r"(?i)(?<![a-z])(?:no|not|wo|without|before|pre)[-_ ]?(?:r|a?qe)|false")


@check("matrix-orientation", Stage.SHAPES)
def features_are_asked_for(experiment: Experiment, declaration: Declaration) -> Iterator[Finding]:
    protocol = declaration.protocol
    steps = {
        "--multi-query": protocol.multi_query,
        "--query-expansion": protocol.query_expansion,
        "--rerank": protocol.rerank,
        f"--task {protocol.task}": protocol.task != "im2im",
    }
    if experiment.matrix is None or not experiment.has_features or not any(steps.values()):
        return
    flags = listing(flag for flag, is_on in steps.items() if is_on)
    yield note(
        f"The matrix in {experiment.matrix.source} was not scored. With {flags}, the features are scored.",
        f"To score the matrix, leave out {flags}.",
        fix=Repair("matrix set aside", _without_matrix, can_be_left_out=False),
    )


@check("matrix-orientation", Stage.DIRECTION)
def what_the_matrix_is(
    experiment: Experiment, stored_scores: StoredScores | None, declaration: Declaration
) -> Iterator[Finding]:
    if stored_scores is None or not experiment.has_features:
        return
    metric, distance = declaration.protocol.metric, stored_scores.distance
    set_aside = Repair("matrix set aside", _without_matrix, can_be_left_out=False)
    if stored_scores.origin.is_exactly(stored_scores.matrix, metric):
        # The figures are the same, and features can explain more kinds of claim.
        yield passed(f"The matrix ranks as the features do under the {metric} metric.", fix=set_aside)
    elif declaration.settings.get("metric", "given") != "given":
        message = f"The matrix was not scored, since the {metric} metric of the features is declared."
        remedy = "To score the matrix, pass --metric given."
        if distance:
            yield note(f"{message} It ranks much as their {distance} distance does.", remedy, fix=set_aside)
        else:
            yield warning(
                f"{message} It does not rank as they do under any plain distance.",
                f"{remedy} {SAVE_BOTH}",
                fix=Repair("the matrix scored in place of the features", _without_matrix),
            )
    elif distance:
        yield passed(f"The matrix was scored. It ranks much as the {distance} distance of the features does.")
    else:
        yield passed("", fix=Repair("matrix marked as post-processed", _marked, can_be_left_out=False))


@check("matrix-orientation", Stage.DIRECTION)
def named_as_post_processed(experiment: Experiment) -> Iterator[Finding]:
    """Without features, only its name can show what a matrix is."""
    if experiment.matrix is None or experiment.has_features:
        return
    name = PurePath(experiment.matrix.source).name
    if POST_PROCESSED.search(name) and not NOT_POST_PROCESSED.search(name):
        yield note(
            f"By its name, {name} is re-ranked or expanded, so it is marked as post-processed.",
            "Say so beside the figure. If it holds plain distances, rename it.",
            fix=Repair("matrix marked as post-processed", _marked, can_be_left_out=False),
        )


@check("matrix-orientation")
def post_processed_matrix(
    experiment: Experiment,
    audited: Result,
    what_if: WhatIf,
    declaration: Declaration,
) -> Iterator[Finding]:
    if not (experiment.matrix and experiment.matrix.is_post_processed and experiment.has_features):
        return
    declared = declaration.protocol.metric
    metric = Protocol.metric if declared == "given" else declared
    plain = what_if.result(metric=metric)
    message = (
        "The matrix does not rank as the features beside it do under any plain distance, so it is marked as "
        f"post-processed. It was scored, and gives {figures(audited.metrics)}; "
        f"the features give {figures(plain.metrics)}."
    )
    # `--metric given` says that the matrix differs on purpose, unless a signature also says "no re-ranking".
    is_meant = declaration.protocol.post_processed or (
        declared == "given" and "rerank" not in declaration.settings
    )
    yield (note if is_meant else warning)(
        message,
        f"If it is re-ranked or learned, say so beside the figure and declare --post-processed. {SAVE_BOTH} "
        f"--metric {metric} scores the features.",
        effect=plain.minus(audited),
    )


def _without_matrix(experiment: Experiment) -> Experiment:
    return replace(experiment, matrix=None)


def _marked(experiment: Experiment) -> Experiment:
    return replace(
        experiment, matrix=experiment.matrix and replace(experiment.matrix, is_post_processed=True)
    )
