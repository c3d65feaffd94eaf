"""The order in which a finding shows its rows."""

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.model.labels import JUNK_ID
from reid_audit.support.arrays import Bools, Floats, Ints


def worst_first(experiment: Experiment, chosen: Bools, badness: Floats | Ints) -> Ints:
    """The chosen rows without junk: the queries and then the gallery, each with its worst row first.

    All three arrays number the queries first, and `Experiment.by_side` divides the result.
    """
    rows = np.flatnonzero(chosen & ~np.concatenate(experiment.codes("id").named(JUNK_ID)))
    return rows[np.lexsort((-badness[rows], rows >= len(experiment.query)))]
