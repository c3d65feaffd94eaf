"""Makes a report independent of the user's files. Large arrays are memory-mapped from those files.

Windows cannot replace or delete a mapped file. Elsewhere, reading one that was rewritten ends the process.
"""

import mmap
from dataclasses import replace

from reid_audit.model.experiment import Experiment
from reid_audit.report.report import Report


def maps_files(experiment: Experiment) -> bool:
    arrays = [side.features for _, side in experiment.sides()]
    return any(map(_is_mapped, [*arrays, experiment.matrix and experiment.matrix.values]))


def _is_mapped(data: object) -> bool:
    while data is not None and not isinstance(data, mmap.mmap):
        data = data.obj if isinstance(data, memoryview) else getattr(data, "base", None)
    return data is not None


def released(report: Report) -> Report:
    """Computes now all that the HTML page needs from the experiment."""
    if report.illustrate is None:
        return report
    shown = report.illustrate()
    return replace(report, illustrate=lambda: shown)
