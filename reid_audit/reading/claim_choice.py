"""Decides which of the claims at hand is audited, and reports those that are not."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from reid_audit.errors import InputError
from reid_audit.metrics.definitions import BALANCED, metric_named
from reid_audit.model.claim import Claim
from reid_audit.model.finding import Finding, note, warning
from reid_audit.reading.claim_discovery import ClaimFile, Kind
from reid_audit.reading.epochs import epochs_picked_from
from reid_audit.support.wording import listing

# Picks one data set's result from a file that has several.
Chooser = Callable[[Claim], Claim]


@dataclass(frozen=True)
class ChosenClaim:
    claim: Claim | None
    # Its file, if it was found in the folder.
    file: str | None
    # About the claims and files that are not audited.
    findings: tuple[Finding, ...]


def choose_claim(
    stated: Claim | None, pinned: Claim | None, files: Sequence[ClaimFile], choose_result: Chooser
) -> ChosenClaim:
    """`stated` is the user's choice for this run, and `pinned` is the config's `[claim]`."""
    claim, taken = stated or pinned, None
    if claim is not None:
        claim = choose_result(claim)
    elif found := _first_found(files, choose_result):
        claim, taken = found
    if claim is not None:
        results = [rival for file in files for rival in _results_in(file, choose_result)]
        claim = replace(claim, picked_from=epochs_picked_from(claim, [claim, *results]))
    # What the user states wins, so beside it the rest is only mentioned. A config may be long out of date.
    level = note if stated or (taken and files[0].kind == Kind.CHOSEN) else warning
    findings = list(_other_results(claim))
    if stated and pinned and claim and (rivalry := _rivalry(claim, pinned, note)):
        findings.append(rivalry)
    for file in files:
        if file.name != taken and (finding := _not_audited(file, claim, level, choose_result)):
            findings.append(finding)
    return ChosenClaim(claim, taken, tuple(findings))


def _first_found(files: Sequence[ClaimFile], choose_result: Chooser) -> tuple[Claim, str] | None:
    usable = [each for each in files if each.kind <= Kind.CLAIM_FILE or isinstance(each.content, Claim)]
    if not usable or usable[0].kind == Kind.OTHER:
        return None
    equals = []
    for file in usable:
        if (file.kind, file.distance) == (usable[0].kind, usable[0].distance):
            if isinstance(file.content, InputError):
                raise file.content
            equals.append((choose_result(file.content), file.name))
    # A training log and a test log often end on the same result.
    fullest, chosen = max(equals, key=lambda found: len(found[0].figures))
    for claim, name in equals:
        if _differing(fullest, claim):
            raise InputError(
                chosen,
                f"both {chosen} and {name} could hold the claim, and they end on different results",
                f'Choose with --claim {chosen}, or with claim = "{chosen}" under [paths] in reid-audit.toml.',
            )
    return fullest, chosen


def _other_results(claim: Claim | None) -> Iterator[Finding]:
    if claim is not None and claim.alternatives:
        others = listing(each.label for each in claim.alternatives)
        yield note(
            f"The claim is the result for {claim.label}. Those for {others} were not audited.",
            "Audit each of them with its own files.",
        )


def _results_in(file: ClaimFile, choose_result: Chooser) -> list[Claim]:
    """The one for this experiment; all of them if nothing decides."""
    if isinstance(file.content, InputError):
        return []
    try:
        return [choose_result(file.content)]
    except InputError:
        return [file.content, *file.content.alternatives]


def _not_audited(
    file: ClaimFile, claim: Claim | None, level: Callable[[str, str], Finding], choose_result: Chooser
) -> Finding | None:
    if isinstance(file.content, InputError):
        return level(f"{file.name} may hold a claim, but {file.content.cause}.", file.content.remedy)
    rivals = _results_in(file, choose_result)
    folder = file.name[: file.name.rfind("/") + 1]
    rivals = [replace(rival, source=folder + rival.source) for rival in rivals]
    if claim is None:
        # A table of many epochs is a history of the training, and does not say which epoch was saved.
        is_history = file.name.lower().endswith((".csv", ".tsv")) and rivals[0].earlier
        return (note if is_history else warning)(
            f"{rivals[0].source} reports {_figures(rivals[0])}, which was not taken as the claim.",
            f"If it is the claim, pass --claim {file.name}.",
        )
    findings = [_rivalry(claim, rival, note if file.kind == Kind.OTHER else level) for rival in rivals]
    return findings[0] if all(findings) else None


def _rivalry(claim: Claim, rival: Claim, level: Callable[[str, str], Finding]) -> Finding | None:
    """None if the rival says the same, or holds the epochs that the claim was picked from."""
    if _agree(claim, rival) or epochs_picked_from(claim, [rival]):
        return None
    message = (
        f"Only {claim.source} was audited, which claims {_figures(claim, rival)}. "
        f"{rival.source} reports {_figures(rival, claim)}."
    )
    if earlier := next((each for each in reversed(rival.earlier) if _agree(claim, each)), None):
        return note(
            f"{message} The claim is an earlier result, in {earlier.source}.",
            "If this checkpoint was picked by its test figures, say so beside them.",
        )
    return level(message, "Remove the one that is out of date, or choose with --claim FILE.")


def _shared(claim: Claim, other: Claim) -> dict[str, str]:
    """The names of the metrics that both hold. One may say `rank-1` where the other says `recall@1`."""

    def quantity(name: str) -> tuple[bool, str]:
        return name.startswith(BALANCED), metric_named(name).name

    names = {quantity(name): name for name in other.figures}
    return {name: names[quantity(name)] for name in claim.figures if quantity(name) in names}


def _differing(claim: Claim, other: Claim) -> list[str]:
    shared = _shared(claim, other).items()
    return [name for name, its in shared if not claim.figures[name].agrees_with(other.figures[its])]


def _agree(claim: Claim, other: Claim) -> bool:
    pairs = product(claim.variants, other.variants)
    return any(_shared(one, two) and not _differing(one, two) for one, two in pairs)


def _figures(claim: Claim, other: Claim | None = None) -> str:
    """The claim's first figures as text. If some differ from the other claim's, those are chosen."""
    names = (other and _differing(claim, other)) or list(claim.figures)
    return listing(f"{name} {claim.written(name, claim.metrics[name])}" for name in names[:2])
