"""`audit`, the Python form of `reid-audit run`."""

import gc
from typing import Any

from reid_audit.pipeline.releasing import maps_files, released
from reid_audit.pipeline.run import run_audit
from reid_audit.reading.opening import Source, open_experiment
from reid_audit.report.report import Report


def audit(experiment: Source | None = None, /, **options: Any) -> Report:
    """Audit a folder, a bundle file, or arrays given by name, as in `audit(query_features=..., ...)`.

    The options are those of `reid-audit run`: `claim` (a mapping of figures, or the path of a log),
    `protocol`, single settings such as `metric`, `columns`, `encoding`, `config`, `fail_on`, `select`,
    `ignore` and `require`.
    Raises `InputError` if the input cannot be used.
    """
    opened = open_experiment(experiment, **options)
    report = run_audit(opened)[1]
    if opened.loaded.root and any(
        maps_files(each.loaded.experiment) for each in (opened, *opened.trials.values())
    ):
        report = released(report)
        del opened
        # Scorers refer to themselves through their caches, so only the garbage collector closes the maps.
        gc.collect()
    return report
