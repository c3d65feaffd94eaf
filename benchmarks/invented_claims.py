"""How often an invented claim passes, or is given a cause.

Usage: python -m benchmarks.invented_claims COUNT [EXPERIMENT]
Without an experiment, a small one with clothes and times is drawn.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np

from benchmarks import synthetic
from reid_audit.claims.blame import blame
from reid_audit.claims.search import ClaimSearch, ClaimStatus
from reid_audit.model.claim import Claim
from reid_audit.model.finding import Finding, Status
from reid_audit.pipeline.registry import installed_checks
from reid_audit.pipeline.run import run_audit
from reid_audit.reading.opening import open_experiment

KINDS = {"mAP alone": (True, None), "mAP with the true rank-1": (True, False), "both invented": (True, True)}


def rates(experiment: Path, count: int, seed: int = 0) -> dict[str, Counter[str]]:
    """Per kind of claim, how many of `count` met each fate. Claims are 1 to 15 points off, to one decimal."""
    (audit,), _ = run_audit(open_experiment(experiment, claim=False))
    evidence = audit.evidence
    search, truth, random = (
        ClaimSearch({"": audit.rescorer()}),
        evidence.audited.metrics,
        np.random.default_rng(seed),
    )
    (claim_check,) = [each for each in installed_checks() if each.function.__name__ == "claimed_figures"]
    fates: dict[str, Counter[str]] = {}
    for kind, invented in KINDS.items():
        fates[kind] = Counter()
        for _ in range(count):
            written = {
                name: f"{100 * truth[name] + is_off * random.choice([-1, 1]) * random.uniform(1, 15):.1f}%"
                for name, is_off in zip(("mAP", "rank-1"), invented, strict=True)
                if is_off is not None
            }
            verdict = search.explain(Claim.parse(written, "invented"))
            findings = list(
                cast(
                    Iterator[Finding],
                    claim_check.function(verdict, evidence.audited, evidence.declaration, evidence.benchmark),
                )
            )
            findings += [finding for _, finding in blame(verdict)]
            fates[kind]["pass with no warning"] += all(
                each.level.gravity < Status.WARNING.gravity for each in findings
            )
            fates[kind]["given a cause"] += verdict.status != ClaimStatus.UNEXPLAINED
            said_thin = any("thin" in each.message for each in findings)
            fates[kind]["given a cause not called thin"] += bool(verdict.explanations) and not said_thin
    return fates


def main(count: int, experiment: str = "") -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(experiment) if experiment else synthetic.with_clothes_and_times(Path(scratch))
        for kind, counted in rates(folder, count).items():
            print(f"{kind}: {', '.join(f'{number / count:.1%} {fate}' for fate, number in counted.items())}")


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
