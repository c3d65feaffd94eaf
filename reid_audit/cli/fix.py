"""`fix`."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

from reid_audit.cli.options import ExperimentPath, with_protocol_options
from reid_audit.cli.progress_bars import show_progress
from reid_audit.errors import EXIT_CRASHED


@with_protocol_options
def fix(
    experiment: ExperimentPath,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder to write to.")],
    strict: Annotated[
        bool, typer.Option("--strict", help="Also leave out what the strict figure leaves out.")
    ] = False,
    requery: Annotated[
        bool, typer.Option("--requery", help="Draw each id's queries from its least-seen camera.")
    ] = False,
    review: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Apply the corrections accepted in this table from `run --review`."
        ),
    ] = None,
    **options: Any,
) -> None:
    """Write the repaired experiment to a new folder."""
    from reid_audit.metrics.definitions import figures
    from reid_audit.pipeline.run import run_audit
    from reid_audit.reading.config_search import CHANGES_FILE
    from reid_audit.reading.opening import open_experiment
    from reid_audit.report.rendering.plain_text import printable
    from reid_audit.support.wording import count, listing
    from reid_audit.writing.fixing import require_new_folder, write_fixed
    from reid_audit.writing.review import read_corrections

    show_progress()
    require_new_folder(out)
    corrections = read_corrections(review, options.get("encoding")) if review else []
    # The claim has no bearing on the repairs, and is not carried over.
    audits, report = run_audit(open_experiment(experiment, claim=False, **options), expects_page=False)
    if report.exit_code == EXIT_CRASHED:
        typer.echo(f"{report.headline} Nothing was written.", err=True)
        raise typer.Exit(EXIT_CRASHED)
    fixed = write_fixed(audits, out, strict, requery, corrections)

    lines = fixed.summary or ["Nothing could be repaired." if fixed.unrepaired else "Nothing needed repair."]
    rows = defaultdict(list)
    for change, reason in fixed.changes:
        rows[change.action, change.side, reason].append(change.row)
    lines += [
        f"  {action} {count(len(each), f'{side} row')} ({reason}): {listing(sorted(each), 12)}"
        for (action, side, reason), each in rows.items()
    ]
    lines += [f"Not repaired, {each}" for each in fixed.unrepaired]
    if strict or requery or review:
        outcome = "Its figures are not comparable with papers"
    elif report.audited.metrics:
        outcome = f"It scores {figures(report.audited.metrics)}"
    else:
        outcome = "It cannot be scored offline"
    lines.append(f"Wrote {out}. {outcome}; {CHANGES_FILE} lists every row that changed.")
    print("\n".join(map(printable, lines)))
