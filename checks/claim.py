"""Whether the claimed figures can be reproduced, and how.

The audit rescores under known conventions and mistakes, alone and combined, and keeps those that give every
claimed figure. A convention is a note; it is a warning if it raises the figure, changes the task (as a
clothes rule does) or a mistake fits as well, and an error if it contradicts a declared protocol. A mistake is
an error, reported by the check that owns it. A claim that nothing reproduces is an error, and one with too
few digits to tell is a warning. So is a figure that is not understood, and a file in the folder that reports
other figures than the claim. A claim that is the best of the epochs in a log or a capture, and better than
the last, was picked on the test set. That is a warning, or the mistake `best-epoch` if the files are from
another of those epochs.

Remedy: claim mAP and rank-1 with two decimals each, and publish the audited figures with their signature.
"""

from collections.abc import Iterator

from reid_audit.plugin import (
    ClaimStatus,
    Declaration,
    Finding,
    Recognition,
    Result,
    Unavailable,
    Verdict,
    caveats,
    check,
    earlier_result,
    error,
    headline_names,
    listing,
    note,
    passed,
    stated,
    warning,
)


def _two_metrics(audited: Result) -> list[str]:
    task = audited.task
    return list(dict.fromkeys([task.lead_metric, *map(task.rank_name.format, (1, 5))]))[:2]


def _more_digits(audited: Result) -> str:
    return f"Claim {listing(_two_metrics(audited))} together, with two decimals each."


@check("claim")
def claimed_figures(
    verdict: Verdict | None, audited: Result, declaration: Declaration, benchmark: Recognition | None
) -> Iterator[Finding]:
    if verdict is None:
        first, second = _two_metrics(audited)
        raise Unavailable(
            f"Supply the reported figures: --claim {first}=72.3 --claim {second}=88.1, claim.json, or a log."
        )
    claim = verdict.claim
    if claim.unread:
        yield warning(
            f"Not understood, and so not verified: {listing(claim.unread, 8)} in {claim.source}.",
            "If it is a known metric, name it as in mAP, mINP or rank-5. Otherwise claim the other figures "
            "alone, with --claim.",
        )
    if verdict.unaudited:
        others = (f"{stated(each)} in {each.source}" for each in verdict.unaudited)
        yield note(
            f"One evaluation printed several results. The claim is {claim.source}. "
            f"Not audited: {listing(others)}.",
            "Audit each with its own files, or declare its setting, such as --rerank or --multi-query.",
        )
    if verdict.equals_audited:
        yield passed(f"Confirmed: {stated(claim, every=True)}.")
    elif verdict.status == ClaimStatus.UNEXPLAINED and not verdict.impossible:
        yield _unexplained(verdict, audited)
    elif verdict.status in (ClaimStatus.UNEXPLAINED, ClaimStatus.MISTAKE):
        # The runner adds the error itself, to this check or to the one that owns the mistake.
        return
    elif not verdict.explanations:
        message = (
            f"The claim of {stated(claim)} fits the audited {stated(claim, verdict.audited)}, "
            "but in whole percents many mistakes would fit too."
        )
        yield warning(message, _more_digits(audited))
    else:
        yield _convention(verdict, audited, declaration, benchmark)


@check("claim")
def picked_on_the_test_set(verdict: Verdict | None) -> Iterator[Finding]:
    if verdict and verdict.claim.picked_from and not verdict.needs("best-epoch"):
        yield warning(
            f"{verdict.claim.how_it_was_picked()} Picking an epoch by its test figures flatters the model.",
            "Report the last epoch, or pick one on a validation split. "
            "Otherwise say beside the figure how it was picked.",
        )


def _convention(
    verdict: Verdict, audited: Result, declaration: Declaration, benchmark: Recognition | None
) -> Finding:
    claim, recipe = verdict.claim, verdict.explanations[0]
    followed = [step.deviation for step in recipe.steps if step.deviation.advice]
    users = "; ".join(f"{each.id} is the convention of {each.advice}" for each in followed)
    gives = (
        "Step AP and the rest of the audited protocol give"
        if "trapezoid-ap" in recipe.ids
        else "The audited protocol gives"
    )
    message = (
        f"The claim of {stated(claim)} comes out when {recipe.cause}{f' ({users})' if users else ''}. "
        f"{gives} {stated(claim, verdict.audited)}.{caveats(verdict)}"
    )
    effect = verdict.effect_of(recipe)
    if flags := recipe.variant.flags:
        message += f" Declaring `{flags}` confirms the claim."
    is_another_task = any(step.deviation.is_another_task for step in recipe.steps)
    official = benchmark.official if benchmark and benchmark.id else None
    if official and (is_another_task or not recipe.variant.changed.isdisjoint(official.rules)):
        is_another_task = not recipe.variant.settings <= official.rules.items()
        message += f" That is {'not ' if is_another_task else ''}{official.title}'s own rule."
    if broken := [name.replace("_", "-") for name in declaration.stated if name in recipe.variant.changed]:
        remedy = "Evaluate as declared, or declare the protocol that you used."
        return error(f"{message} That contradicts the declared {listing(broken)}.", remedy, effect=effect)
    if verdict.status == ClaimStatus.INCONCLUSIVE and not verdict.is_partial:
        return warning(f"{message} So few digits cannot confirm it.", _more_digits(audited), effect=effect)
    raises = any(
        claim.metrics[name] - verdict.audited[name] > claim.figures[name].tolerance
        for name in headline_names(claim.figures)
    )
    doubtful = raises or is_another_task or any(each.mistakes for each in verdict.explanations)
    remedy = (
        "Name the convention beside the figure, and compare only with results that share it. "
        "--protocol declares it."
    )
    return (warning if doubtful else note)(
        message + (" The convention raises the figure." if raises else ""), remedy, effect=effect
    )


def _unexplained(verdict: Verdict, audited: Result) -> Finding:
    claim = verdict.claim
    message = (
        f"Nothing known reproduces {stated(claim, every=True)}. The audit gives "
        f"{stated(claim, verdict.audited, every=True)}."
    )
    if verdict.nearest is not None:
        recipe, figures = verdict.nearest
        message += f" The nearest miss is {recipe.ids[0]}, with {stated(claim, figures, every=True)}."
    if verdict.reranking_untried:
        message += " Re-ranking was not tried at this size; --rerank tries it."
    if claim.hints:
        message += f" The log mentions: {'; '.join(claim.hints)}."
    return error(
        message + earlier_result(verdict),
        "Check that the claim and the files come from one checkpoint and one split. "
        "`reid-audit probe` tests your evaluator.",
        effect={
            name: value - verdict.audited[name]
            for name, value in claim.metrics.items()
            if name in audited.metrics
        },
    )
