"""The one table of known deviations, which the claim search, `probe`, `explain` and the docs share."""

from reid_audit.claims.conventions import CONVENTIONS
from reid_audit.claims.mistakes import MISTAKES

DEVIATIONS = (*CONVENTIONS, *MISTAKES)
# Without the entries that only add further forms to an earlier one.
DISTINCT_DEVIATIONS = tuple({(each.id, each.cause): each for each in DEVIATIONS}.values())
