"""`explain`."""

from typing import Annotated

import typer

from reid_audit.support.choices import choose


def explain(
    id: Annotated[
        str | None, typer.Argument(metavar="ID", help="A check, or a deviation such as trapezoid-ap.")
    ] = None,
) -> None:
    """List the checks, or document one."""
    from reid_audit.claims.deviations import DEVIATIONS
    from reid_audit.pipeline.registry import documentation_by_id, installed_checks
    from reid_audit.probing.report import OWN_FINDINGS

    documentation = documentation_by_id(installed_checks())
    ids = dict.fromkeys([*documentation, *(each.id for each in DEVIATIONS), *OWN_FINDINGS])
    if id is None:
        width = max(map(len, documentation))
        for check_id, text in documentation.items():
            print(f"{check_id:<{width}}  {text.splitlines()[0]}")
    elif choose(id, list(ids), "check or deviation", "explain") in documentation:
        print(f"{id}: {documentation[id]}")
    elif id in OWN_FINDINGS:
        print(f"{id}: {OWN_FINDINGS[id].message}\n{OWN_FINDINGS[id].advice}\nReported by: probe.")
    else:
        for deviation in (each for each in DEVIATIONS if each.id == id):
            kind, advice = "mistake" if deviation.is_mistake else "convention", deviation.guidance
            print(f"{id}: a {kind} in which {deviation.cause}.\n{advice}\nReported by: {deviation.check}.")
