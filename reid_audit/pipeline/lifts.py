"""Whether one reading of the input scores so much better than another that the audit must ask."""

import numpy as np

from reid_audit.metrics.definitions import headline_names
from reid_audit.scoring.result import Result
from reid_audit.support.arrays import Floats

# Two readings differ when a headline figure does by more than this.
ONE_POINT = 0.01
# In standard errors.
_CLEARLY = 3


def lift(result: Result, other: Result) -> float:
    """The largest lead of `result` over `other` in a headline figure."""
    return max(result.metric(name) - other.metric(name) for name in headline_names(result.metrics))


def is_clearly_positive(values: Floats) -> bool:
    """Whether the mean of these independent values lies above zero by more than chance."""
    return bool(values.sum() > _CLEARLY * np.linalg.norm(values))
