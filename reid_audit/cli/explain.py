"""`explain`."""

from typing import Annotated

import typer

from reid_audit.support.choices import choose


def explain(
    id: Annotated[
        str | None, typer.Argument(metavar="ID", help="A check, or a deviation such as trapezoid-ap.")
    ] = None,
) -> None:
    """List the checks, or explain an id from a report."""
    from reid_audit.claims.deviations import DISTINCT_DEVIATIONS
    from reid_audit.claims.other_settings import BY_SETTING
    from reid_audit.pipeline import evaluator_note
    from reid_audit.pipeline.registry import documentation_by_id, installed_checks
    from reid_audit.probing.report import OWN_FINDINGS
    from reid_audit.report.values import EVALUATOR

    documentation = documentation_by_id(installed_checks())
    # A setting's own deviation is needless where a check or a named deviation has its name.
    named = {each.id for each in DISTINCT_DEVIATIONS}
    deviations = [*DISTINCT_DEVIATIONS, *(each for each in BY_SETTING.values() if each.id not in named)]
    ids = dict.fromkeys([*documentation, *(each.id for each in deviations), *OWN_FINDINGS, EVALUATOR])
    if id is None:
        width = max(map(len, documentation))
        for check_id, text in documentation.items():
            print(f"{check_id:<{width}}  {text.splitlines()[0]}")
    elif choose(id, list(ids), "check or deviation", "explain") in documentation:
        print(f"{id}: {documentation[id]}")
    elif id == EVALUATOR:
        print(f"{id}: {evaluator_note.DOCUMENTATION}")
    elif id in OWN_FINDINGS:
        print(f"{id}: {OWN_FINDINGS[id].message}\n{OWN_FINDINGS[id].advice}\nReported by: probe.")
    else:
        for deviation in (each for each in deviations if each.id == id):
            kind, advice = "mistake" if deviation.is_mistake else "convention", deviation.guidance
            print(f"{id}: a {kind} in which {deviation.cause}.\n{advice}\nReported by: {deviation.check}.")
