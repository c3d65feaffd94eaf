"""Turns an explanation into sentences, and into findings for the checks that own its mistakes."""

from collections.abc import Iterator, Mapping

from reid_audit.claims.recipes import Recipe
from reid_audit.claims.search import Verdict
from reid_audit.metrics.definitions import headline_names
from reid_audit.model.claim import Claim
from reid_audit.model.finding import Finding, error
from reid_audit.support.wording import listing

# Deviations that amount to leaving out a repair, where one was made.
AS_THEY_STAND = ("unrepaired", "self-match", "transposed", "reversed-order")


def stated(claim: Claim, values: Mapping[str, float] | None = None, every: bool = False) -> str:
    """The claim's leading figures, or other values of them, as in "mAP 24.7 and rank-1 49.7"."""
    return _listed(claim, list(claim.figures) if every else headline_names(claim.figures), values)


def difference(verdict: Verdict) -> tuple[str, str]:
    """The claimed figures that differ from the audited ones, and those audited ones."""
    claim, leading = verdict.claim, headline_names(verdict.claim.figures)
    differing = [
        name
        for name, figure in claim.figures.items()
        if abs(figure.value - verdict.audited[name]) > figure.tolerance
    ]
    names = leading if set(leading) <= set(differing) else differing or leading
    return _listed(claim, names, None), _listed(claim, names, verdict.audited)


def _listed(claim: Claim, names: list[str], values: Mapping[str, float] | None) -> str:
    texts = (
        _as_claimed(claim, name) if values is None else claim.written(name, values[name]) for name in names
    )
    return listing((f"{name} {text}" for name, text in zip(names, texts, strict=True)), most=8)


def _as_claimed(claim: Claim, name: str) -> str:
    """A whole percent gains no decimal that the user never wrote."""
    figure = claim.figures[name]
    text = claim.written(name, figure.value)
    return text.removesuffix("0").removesuffix(".") if figure.last_digit >= 0.01 else text


def caveats(verdict: Verdict) -> str:
    """What should temper the reader's trust in the first explanation. Starts with a space unless empty."""
    causes: dict[frozenset[str], str] = {}
    for recipe in verdict.explanations:
        # One cause under two names is no rival.
        cause = frozenset("unrepaired" if each in AS_THEY_STAND else each for each in recipe.ids)
        causes.setdefault(cause, " + ".join(recipe.ids))
    first, *others = causes.values()
    text = f" It could also come from {listing(others, joined_by='or')}." if others else ""
    if verdict.is_thin:
        chance = "most" if verdict.luck > 0.5 else f"about 1 in {1 / verdict.luck:.0f}"
        text += f" The evidence for {first} is thin: {chance} invented claims would fit a cause as well."
    if verdict.needs("best-epoch"):
        text += f" {verdict.claim.how_it_was_picked()}"
    return text + earlier_result(verdict)


def earlier_result(verdict: Verdict) -> str:
    if verdict.earlier is None:
        return ""
    return (
        f" An earlier result in the log does fit these files: {stated(verdict.earlier)}, "
        f"in {verdict.earlier.source}."
    )


def blame(verdict: Verdict) -> Iterator[tuple[tuple[str, ...], Finding]]:
    """A finding for each mistake that the claim needs, with the checks that should report it."""
    claim = verdict.claim
    if verdict.impossible:
        message = (
            f"The claim cannot be right: {verdict.impossible}. The audit gives "
            f"{stated(claim, verdict.audited, True)}."
        )
        remedy = (
            "Check the units. Compiled torchreid and fast-reid evaluators garble ranks beyond a short "
            "gallery."
        )
        yield ("rank-bounds",), error(message, remedy)
    if not verdict.explanations:
        return
    recipe = verdict.explanations[0]
    # Name the ranks that a CMC fault moves, even when they are not the leading figures.
    every = stated(claim, verdict.audited) == stated(claim, claim.metrics)
    come, are = ("come", "figures are") if len(claim.figures) > 1 else ("comes", "figure is")
    for position, step in enumerate(each for each in recipe.steps if each.deviation.is_mistake):
        others = ", and ".join(other.cause for other in recipe.steps if other is not step)
        message = (
            f"The claimed {stated(claim, every=every)} {come} out when "
            f"{step.cause}{f', and {others}' if others else ''}. "
            f"The right {are} {stated(claim, verdict.audited, every)}.{caveats(verdict)}"
            if position == 0
            else f"The claim needs this too: it comes out only when {step.cause}."
        )
        yield step.checks, error(message, step.deviation.advice, effect=verdict.effect_of(Recipe((step,))))
