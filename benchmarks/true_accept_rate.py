"""Time and memory of `tar@0.001` on a folder of identities, beside scikit-learn's ROC curve of all pairs.

    python -m benchmarks.true_accept_rate FOLDER [--peer]

The peer needs 2.5 GB for Market-1501, so leave it out on anything larger.
"""

import resource
import sys
import time
from functools import partial

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.model.protocol import Protocol
from reid_audit.reading.opening import open_experiment
from reid_audit.scoring.scorer import Scorer

RATE = 0.001


def ours(scorer: Scorer, name: str) -> float:
    return scorer.score(Protocol()).metric(name)


def scikit_learn(experiment: Experiment) -> float:
    from sklearn.metrics import roc_curve

    ids, cameras = experiment.codes("id"), experiment.codes("camera")
    same = ids.query[:, None] == ids.gallery
    kept = ~(same & (cameras.query[:, None] == cameras.gallery)) & ~ids.named("-1")[1]
    cosines = experiment.query.unit_rows() @ experiment.gallery.unit_rows().T
    false_accepts, true_accepts, _ = roc_curve(same[kept], cosines[kept])
    return float(np.max(true_accepts[false_accepts <= RATE]))


if __name__ == "__main__":
    loaded = open_experiment(sys.argv[1]).loaded.experiment
    scorer = Scorer(loaded)
    # Every audit counts ranks for mAP, and tar@ starts from those counts.
    steps = {name: partial(ours, scorer, name) for name in ("mAP", f"tar@{RATE}")}
    if "--peer" in sys.argv:
        steps["scikit-learn"] = partial(scikit_learn, loaded)
    for name, method in steps.items():
        start = time.process_time()
        figure, seconds = method(), time.process_time() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{name}: {figure:.6f} in {seconds:.2f} s of CPU; the peak so far is {peak:.0f} MB")
