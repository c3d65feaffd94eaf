"""Wording that every output shares."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from reid_audit.metrics.definitions import headline_names
from reid_audit.model.finding import Effect, Finding, Status
from reid_audit.model.trials import standard_deviations
from reid_audit.report.rendering.folding import asks_for_something, checks_of_task
from reid_audit.report.values import CheckOutcome, Effects, Outcome
from reid_audit.support.wording import count, listing, percent, points

EFFECT_TITLES = {
    "claim": "Deviations in the claim",
    "repairs": "Repairs left out",
    "strict": "Strict rules added",
}
PLACE_TITLES = {
    "sequences": "By sequence rule",
    "day-night": "By day and night",
    "cities": "By city",
    "radii": "By radius",
}
_ARRAY_IN_FILE = re.compile(r"(.+\.\w+):(.+)")
# Names of slices, as in "dark images".
_PLURAL = re.compile(r"(\w+ )?(images|queries)\b.*")
# Messages put settings and commands between backticks.
_CODE = re.compile(r"(?<!`)(`[\w-][\w =-]*`)(?!`)")
# Control characters, the marks that reverse the direction of text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Users' text with anything that could steer a terminal or break XML spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def code_pieces(message: str) -> list[str]:
    """Text and code in turns, the code with its backticks."""
    return _CODE.split(printable(message))


def input_rows(report: Outcome) -> dict[str, str]:
    """Which file played which part, with each side's parts together and a lone bundle named once."""
    arrays = {
        part: found for part, name in report.inputs.items() if (found := _ARRAY_IN_FILE.fullmatch(name))
    }
    inputs, bundles = dict(report.inputs), {found[1] for found in arrays.values()}
    if len(bundles) == 1 and len(arrays) > 1:
        inputs = {"bundle": bundles.pop()} | inputs | {part: found[2] for part, found in arrays.items()}
    rows = defaultdict(list)
    for part, name in inputs.items():
        side, _, kind = part.partition(" ")
        if side in ("query", "gallery") and kind:
            rows[side].append(f"{kind} {'./' if name == '.' else name}")
        else:
            rows[part.removesuffix(" labels")].append(name)
    if report.unused:
        rows["not used"].append(listing(report.unused, 12))
    return {part: ", ".join(names) for part, names in rows.items()}


def figure_rows(report: Outcome) -> tuple[list[str], list[tuple[str, list[str], str]]]:
    """The metrics' names; and for claimed, audited and strict, their cells and a remark."""
    claim = report.claim
    names = [name for name in report.audited.metrics if name not in report.audited.unshown]
    # As many decimals as the claim has, so that a small difference shows.
    decimals = 2 if claim and any(figure.last_digit < 5e-4 for figure in claim.claim.figures.values()) else 1

    def cells(metrics: dict[str, float]) -> list[str]:
        return [percent(metrics[name], decimals) if name in metrics else "" for name in names]

    strict = report.strict
    return names, [
        ("claimed", cells(claim.claim.metrics if claim else {}), claim.status if claim else "no claim"),
        (
            "audited",
            cells(dict(report.audited.metrics)),
            f"{report.audited.scored:,} of {count(report.queries, 'query')}",
        ),
        (
            "strict",
            cells(dict(strict.metrics) if strict else {}),
            f"{count(strict.scored, 'query')}; not comparable with papers"
            if strict
            else report.strict_remark,
        ),
    ]


def sampling_text(report: Outcome, in_full: bool = True) -> str:
    sampling = report.sampling
    if sampling is None or not sampling.intervals:
        return sampling.caution if sampling else ""
    ranges = (
        f"{name} {' to '.join(map(percent, sampling.intervals[name]))}"
        for name in headline_names(sampling.intervals)
    )
    scope = " They cover the sampling of the test set, not training seeds." if in_full else ""
    resampled = f"{sampling.groups:,} {sampling.unit}"
    return f"{listing(ranges)}, resampling {resampled}.{scope} {sampling.caution}".rstrip()


def trials_text(report: Outcome) -> str:
    if not report.trials:
        return ""
    spreads, parts = standard_deviations(report.trials), []
    for name in headline_names(spreads):
        values = [trial.metrics[name] for trial in report.trials]
        parts.append(
            f"{name} runs from {percent(min(values))} to {percent(max(values))}, "
            f"with a standard deviation of {percent(spreads[name], 2)}"
        )
    return f"over {len(report.trials)} trials, {'; '.join(parts)}. Breakdowns are of {report.trials[0].name}."


def effect_text(finding: Finding, report: Outcome) -> str:
    effect = (finding.effect or {}).get(report.lead_metric)
    return "" if effect is None else f"{report.lead_metric} {points(effect)}"


def effect_rows(effects: Effects) -> list[tuple[str, str, Effect]]:
    """Each change's id, title and effect, the largest first; then all together, and what remains."""
    rows = [(each.id, each.title, each.effect) for each in effects.changes]
    rows.sort(key=lambda row: -abs(next(iter(row[2].values()))))
    totals = [("all together", "", effects.together), ("interaction", "", effects.interaction)]
    return rows + totals if len(rows) > 1 else rows


def remedy_text(finding: Finding) -> str:
    """Empty if there is nothing to do. A waiver's reason stands in the remedy's place."""
    if finding.level == Status.WAIVED:
        return finding.remedy
    return f"Remedy: {finding.remedy}" if asks_for_something(finding) else ""


def skipped_by_reason(report: Outcome) -> list[tuple[list[CheckOutcome], str]]:
    """The checks that could not run, with what they need. Required ones come first, and apart."""
    groups = defaultdict(list)
    for each in sorted(checks_of_task(report), key=lambda check: not check.required):
        if each.skipped:
            groups[each.required, each.remark].append(each)
    return [(checks, remark) for (_, remark), checks in groups.items()]


def breakdown_lines(report: Outcome, in_full: bool = True) -> Iterator[tuple[str, str]]:
    """A title and one line for each breakdown that has something to say."""
    if trials := trials_text(report):
        yield "Trials", trials
    if sampling := sampling_text(report, in_full):
        yield "95% intervals", sampling
    for key, title in PLACE_TITLES.items():
        if slices := report.breakdowns.get(key):
            lead = report.lead_metric
            parts = [f"{percent(each[lead])} ({each['name']}, n={each['queries']:,})" for each in slices]
            yield title, f"{lead} {listing(parts, 8)}"
    if losses := clear_losses(report):
        yield f"Where {report.lead_metric} is lost", listing(losses[:3])


def clear_losses(report: Outcome) -> list[str]:
    """As in "camera 6 costs 3.1 points". Slices that may be weak by chance are left out."""
    return [
        f"{each['name']} {'cost' if _PLURAL.fullmatch(each['name']) else 'costs'} {percent(each['cost'])} "
        "points"
        for each in report.breakdowns.get("losses", ())
        if each["significant"]
    ]


def rows_text(finding: Finding) -> str:
    sides = {"query": finding.query, "gallery": finding.gallery}
    return "; ".join(
        f"{name} {'rows' if len(rows) > 1 else 'row'} {listing(rows, 4)}"
        for name, rows in sides.items()
        if len(rows)
    )


def closing_line(report: Outcome) -> str:
    """Counts checks, not findings. The skipped ones keep a pass from being taken for more than it is."""
    checks = checks_of_task(report)
    tally = Counter(each.status for each in checks)
    parts = [f"{count(tally[Status.ERROR], 'check')} with errors"]
    parts += [f"{tally[each]} with {each.value}s" for each in (Status.WARNING, Status.NOTE) if tally[each]]
    parts += [f"{tally[each]} {each.value}" for each in (Status.CRASHED, Status.WAIVED) if tally[each]]
    parts += [f"{tally[Status.PASS]} passed", f"{sum(each.skipped for each in checks)} skipped"]
    if unmet := sum(each.skipped and each.required for each in report.checks):
        parts[-1] += f" ({unmet} required)"
    parts += [f"{len(report.ignored_checks)} ignored"] if report.ignored_checks else []
    return (
        f"{'PASS' if report.passed else 'FAIL'}: "
        f"{', '.join(parts)}{'' if report.claim else '; no claim to verify'}."
        f"{'' if report.passed or report.exit_code else ' The exit code is 0 because of --fail-on never.'}"
    )
