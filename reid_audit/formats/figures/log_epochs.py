"""Tells which results of a log are one evaluation, repeated as training goes on."""

import re
from collections import Counter

# "Best epoch: 50" is a remark on an earlier result.
_EPOCH, _ITERATION, _TRIAL = (
    re.compile(rf"(?i)(?<!best[ _])\b(?:{words})[\"':=#\[( \t]{{0,6}}(\d{{1,9}})")
    for words in ("epoch(?:/iter)?|ep", "iter|iteration|step", "trial|split|fold|seed")
)
# An average takes the rest of its line, as in "mean of trial 1 to 10". Mean AP is none.
_AVERAGE = re.compile(r"(?i)\b(?:average|avg|mean|overall|final)\b(?! ?(?:ap|average|precision)\b).*")


class EpochCounter:
    """Takes the results in their order. Those without an epoch or an iteration belong to no series."""

    def __init__(self) -> None:
        self._epoch: int | None = None
        self._trial: int | None = None
        self._training = 0
        self._in_this_epoch = Counter[str]()

    def series_of(self, text: str, variant: str) -> str:
        """`text` runs from the previous result to the end of this one."""
        epoch, trial = _last_number(_EPOCH, text), _last_number(_TRIAL, text)
        epoch = _last_number(_ITERATION, text) if epoch is None else epoch
        is_new_trial = trial is not None and trial != self._trial
        if is_new_trial or (epoch is not None and self._epoch is not None and epoch < self._epoch):
            self._training += 1
            self._trial = trial if is_new_trial else self._trial
        if epoch is not None and epoch != self._epoch:
            self._epoch = epoch
            self._in_this_epoch.clear()
        # A second result in one epoch scores something else, such as another feature or data set.
        self._in_this_epoch[variant] += 1
        return "" if self._epoch is None else f"{self._training}/{self._in_this_epoch[variant]}/{variant}"


def trial_in(text: str) -> int | None:
    """The trial that the text before a result names, unless it then speaks of an average."""
    return _last_number(_TRIAL, _AVERAGE.split(text)[-1])


def _last_number(pattern: re.Pattern[str], text: str) -> int | None:
    numbers = pattern.findall(text)
    return int(numbers[-1]) if numbers else None
