"""Queries that are not in the figure.

Each query is scored, or its id is absent from the gallery, or all its matches are ignored. Leaving the last
two kinds out flatters a model that was tested on few: above 5% it is a warning, and above 50% an error.
Declaring `--unmatched drop` or `--unmatched zero` makes it a note, and under a preset it is at most a
warning. On an official split it is a note. For places it is a note, and a warning above 50%.

Remedy: check that query and gallery come from one split. If they do, report how many queries were scored.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    Declaration,
    Excuse,
    Finding,
    Result,
    Truth,
    WhatIf,
    check,
    count,
    error,
    figures,
    note,
    passed,
    warning,
)

# Shares of the queries.
A_FEW, MOST = 0.05, 0.5


@check("query-coverage")
def unscored_queries(
    audited: Result, truth: Truth, declaration: Declaration, what_if: WhatIf
) -> Iterator[Finding]:
    total, rows = len(audited.matched), np.flatnonzero(~audited.matched)
    if not rows.size:
        yield passed(f"Every one of {count(total, 'query')} has a match.")
        return
    absent = np.count_nonzero(~truth.has_match[rows])
    what = audited.task.match_noun
    reasons = {f"the {what} is not in the gallery": absent, "every match is ignored": rows.size - absent}
    # An open-set metric needs queries that have no match.
    if "unmatched" in declaration.settings or any(name.startswith("dir@") for name in audited.metric_names):
        report = note
    elif audited.task.name == "places":
        # The MSLS toolbox drops them by design, and every other counts them as misses.
        report = warning if absent > MOST * total else note
    elif declaration.preset:
        # A preset's own ignore rules are expected to leave queries without a match.
        report = warning if absent > A_FEW * total else note
    elif rows.size > MOST * total:
        report = error
    else:
        report = warning if rows.size > A_FEW * total else note
    dropped, as_zero = (figures(what_if.result(unmatched=rule).metrics) for rule in ("drop", "zero"))
    yield report(
        f"{total - rows.size:,} of {count(total, 'query')} {'has' if total - rows.size == 1 else 'have'} a "
        "match; "
        f"{', and '.join(f'for {size:,} {text}' for text, size in reasons.items() if size)}. "
        f"Over those {total - rows.size:,} the score is {dropped}; over all {total:,} it is {as_zero}.",
        "Check that both sides come from one split. If they do, declare --unmatched drop or zero, "
        "and report the count.",
        rows,
        effect=what_if(unmatched="zero" if audited.protocol.unmatched == "drop" else "drop"),
        excuse=Excuse.BENCHMARK,
    )
