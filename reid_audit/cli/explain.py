"""`explain`."""

from typing import Annotated

import typer

from reid_audit.protocol import choose


def explain(
    id: Annotated[
        str | None, typer.Argument(metavar="ID", help="A check, or a deviation such as trapezoid-ap.")
    ] = None,
) -> None:
    """List the checks, or document one."""
    from reid_audit.explaining.deviations import BY_ID, DEVIATIONS
    from reid_audit.probing.diagnosis import RANK_OVERFLOW
    from reid_audit.registry import documentation_by_id, installed_checks

    documentation = documentation_by_id(installed_checks())
    if id is None:
        width = max(map(len, documentation))
        for check_id, text in documentation.items():
            print(f"{check_id:<{width}}  {text.splitlines()[0]}")
    elif (
        choose(id, [*documentation | BY_ID, RANK_OVERFLOW.id], "check or deviation", "explain")
        in documentation
    ):
        print(f"{id}: {documentation[id]}")
    elif id == RANK_OVERFLOW.id:
        print(f"{id}: {RANK_OVERFLOW.message}\n{RANK_OVERFLOW.advice}\nReported by: probe.")
    else:
        for deviation in (each for each in DEVIATIONS if each.id == id):
            kind, advice = "mistake" if deviation.is_mistake else "convention", deviation.guidance
            print(f"{id}: a {kind} in which {deviation.cause}.\n{advice}\nReported by: {deviation.check}.")
