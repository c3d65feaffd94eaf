"""Wording that every output shares."""

import re
from collections import Counter

from reid_audit.finding import Finding, Status
from reid_audit.report import Report
from reid_audit.wording import count, listing, percent, points

EFFECT_TITLES = {
    "claim": "Deviations in the claim",
    "repairs": "Repairs left out",
    "strict": "Strict rules added",
}
# Control characters, the marks that reverse the direction of text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Users' text with anything that could steer a terminal or break XML spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def figure_rows(report: Report) -> tuple[list[str], list[tuple[str, list[str], str]]]:
    """The metrics' names; and for claimed, audited and strict, their cells and a remark."""
    claim = report.claim
    names = list(dict.fromkeys([*report.audited.metrics, *(claim.audited if claim else ())]))
    audited = {**(claim.audited if claim else {}), **report.audited.metrics}
    # As many decimals as the claim has, so that a small difference shows.
    decimals = 2 if claim and any(figure.last_digit < 5e-4 for figure in claim.claim.figures.values()) else 1

    def cells(metrics: dict[str, float]) -> list[str]:
        return [percent(metrics[name], decimals) if name in metrics else "" for name in names]

    strict = report.strict
    return names, [
        ("claimed", cells(claim.claim.metrics if claim else {}), claim.status if claim else "no claim"),
        ("audited", cells(audited), f"{report.audited.scored:,} of {count(report.queries, 'query')}"),
        (
            "strict",
            cells(dict(strict.metrics) if strict else {}),
            f"{count(strict.scored, 'query')}; not comparable with papers"
            if strict
            else report.strict_remark,
        ),
    ]


def effect_text(finding: Finding, report: Report) -> str:
    effect = (finding.effect or {}).get(report.lead_metric)
    return "" if effect is None else f"{report.lead_metric} {points(effect)}"


def rows_text(finding: Finding) -> str:
    sides = {"query": finding.query, "gallery": finding.gallery}
    return "; ".join(
        f"{name} row{'s' * (len(rows) > 1)} {listing(rows, 4)}" for name, rows in sides.items() if len(rows)
    )


def closing_line(report: Report) -> str:
    """Counts the skipped checks, so that a pass is never mistaken for more than it is."""
    tally = Counter(each.status for each in report.checks)
    parts = [f"{tally[Status.CRASHED]} crashed"] if tally[Status.CRASHED] else []
    parts += [count(tally[status], status.value) for status in (Status.ERROR, Status.WARNING, Status.NOTE)]
    parts += [f"{tally[Status.WAIVED]} waived"] if tally[Status.WAIVED] else []
    parts += [f"{tally[Status.PASS]} passed", f"{tally[Status.SKIPPED]} skipped"]
    parts += [f"{len(report.ignored_checks)} ignored"] if report.ignored_checks else []
    return (
        f"{'PASS' if report.passed else 'FAIL'}: "
        f"{', '.join(parts)}{'' if report.claim else '; no claim to verify'}."
    )
