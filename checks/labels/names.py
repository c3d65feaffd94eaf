"""Where a table's ids or cameras contradict those in the file names, whatever the numbering."""

import numpy as np

from reid_audit.plugin import BLANK, DISTRACTOR_ID, JUNK_ID, SIDES, Bools, Codes, Experiment, Ints


def contradictions(experiment: Experiment, column: str, named: Codes, per_identity: bool) -> Bools:
    """Rows, queries first, that the column groups otherwise than the names do."""
    given = experiment.codes(column)
    table, names, known = given.both, named.both, named.both != BLANK
    wrong = np.zeros(len(known), bool)
    if column == "id":
        wrong = (
            known
            & (table != BLANK)
            & (np.concatenate(given.named(JUNK_ID)) != np.concatenate(named.named(JUNK_ID)))
        )
        # Distractors may have any id, or none, that no query has.
        unasked = ~np.isin(table, given.query) & ~np.isin(names, named.query)
        known &= (
            ~(unasked & np.concatenate(named.named(DISTRACTOR_ID)))
            & ~np.concatenate(named.named(JUNK_ID))
            & (table != BLANK)
        )
    elif per_identity:
        table, names = (
            codes + 1 + (codes.max() + 2) * (experiment.codes("id").both + 1) for codes in (table, names)
        )
    wrong[known] |= _outvoted(table[known], names[known]) | _outvoted(names[known], table[known])
    return wrong


def _outvoted(groups: Ints, values: Ints) -> Bools:
    """Rows whose value is not the commonest in their group."""
    keys = groups * (int(values.max(initial=0)) + 2) + values
    _, example, pair, votes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    by_votes = np.lexsort((-votes, groups[example]))
    winners = by_votes[np.unique(groups[example][by_votes], return_index=True)[1]]
    return ~np.isin(pair, winners)


def likely_cause(column: str, given: Codes, named: Codes) -> str:
    def agree(table: Ints, names: Ints) -> bool:
        return not (_outvoted(table, names) | _outvoted(names, table)).any()

    if all(agree(getattr(given, name), getattr(named, name)) for name in SIDES) and not agree(
        given.both, named.both
    ):
        return f"{column}s are numbered for each side on its own"
    first_digits = np.array([int(name.lstrip("-")[0]) for name in named.names])
    if column == "camera" and agree(given.both, first_digits[named.both]):
        return "only the first digit of each camera was read"
    return f"the {column}s group the images differently"
