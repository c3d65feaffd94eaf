import numpy as np
import pytest
from probes import faulty, named, probe

from reid_audit.guest.probe.problems import Refusal

FAULT = {"no-camera-rule": True}
on_features = faulty.on_features(FAULT)


class Method:
    def __init__(self, max_rank):
        self.max_rank = max_rank

    def evaluate(self, distmat, q_pids, g_pids, q_camids, g_camids):
        return faulty.score(distmat, q_pids, g_pids, q_camids, g_camids, FAULT, self.max_rank)


class Trainer:
    def __init__(self, model, cfg):
        self.model = model.to(cfg.device)

    def score(self, distmat, q_pids, g_pids, q_camids, g_camids):
        return faulty.score(distmat, q_pids, g_pids, q_camids, g_camids, FAULT)


class FedTuples:
    def __init__(self, num_query, cfg):
        self.num_query, self.cfg = num_query, cfg

    def reset(self):
        self.batches = []

    def update(self, output):
        feat, camid, pid = output
        self.batches.append((feat, pid, camid))

    def compute(self):
        columns = (np.concatenate(each) for each in zip(*self.batches, strict=True))
        return on_features(*(side for each in columns for side in np.split(each, [self.num_query])))


class FedDicts(FedTuples):
    def update(self, batch):
        self.batches.append((batch["embeddings"], batch["targets"], batch["camids"]))


class FedArguments(FedTuples):
    def update(self, feats, pids, camids):
        self.batches.append((feats, pids, camids))


class ToldTheSide(FedTuples):
    def __init__(self):
        self.num_query = 0

    def update(self, feats, pids, camids, is_query):
        self.num_query += len(pids) if is_query else 0
        self.batches.append((feats, pids, camids))


class FedEachSide:
    def add_query(self, feats, pids, camids):
        self.query = feats, pids, camids

    def add_gallery(self, feats, pids, camids):
        self.gallery = feats, pids, camids

    def evaluate(self):
        return on_features(*(side for pair in zip(self.query, self.gallery, strict=True) for side in pair))


class FedAMatrix:
    def update(self, distmat, q_pids, g_pids, q_camids, g_camids):
        self.figures = faulty.score(distmat, q_pids, g_pids, q_camids, g_camids, FAULT)

    def compute(self):
        return self.figures


class ScoresWhenMade:
    def __init__(self, qf, gf, q_pids, g_pids, q_camids, g_camids):
        self.CMC, self.mAP = on_features(qf, gf, q_pids, g_pids, q_camids, g_camids)


class ScoresWhenAsked:
    def __init__(self, distmat, q_pids, g_pids, q_camids, g_camids):
        self.arguments = distmat, q_pids, g_pids, q_camids, g_camids

    def figures(self, max_rank=50):
        return faulty.score(*self.arguments, FAULT, max_rank)


@pytest.mark.parametrize(
    ("target", "method"),
    [
        (Method, "evaluate"),
        (Trainer, None),
        (ScoresWhenAsked, None),
        (FedTuples, "compute"),
        *(
            (each, None)
            for each in (FedDicts, FedArguments, ToldTheSide, FedEachSide, FedAMatrix, ScoresWhenMade)
        ),
    ],
)
def test_the_fault_is_found_however_the_class_is_driven(target, method):
    assert named(probe(target, method)) == set(FAULT)


def test_a_constructor_argument_that_decides_the_figures_is_asked_for():
    class Evaluator:
        def __init__(self, mode):
            self.faults = FAULT if mode == "all" else {}

        def __call__(self, distmat, q_pids, g_pids, q_camids, g_camids):
            return faulty.score(distmat, q_pids, g_pids, q_camids, g_camids, self.faults)

    with pytest.raises(Refusal, match="parameter mode"):
        probe(Evaluator)
    assert named(probe(Evaluator, mode="inter-camera")) == set()


def test_a_parameter_that_chooses_the_metric_gets_cosine():
    class Chosen:
        def __init__(self, dist):
            assert dist in ["euclidean", "cosine"]

        def evaluate(self, qf, gf, q_pids, g_pids, q_camids, g_camids):
            return on_features(qf, gf, q_pids, g_pids, q_camids, g_camids)

    assert named(probe(Chosen)) == {"no-camera-rule"}
