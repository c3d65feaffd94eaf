"""The strict figure: the audited one with the checks' what-if rules added."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from reid_audit.model.protocol import Protocol
from reid_audit.model.repairs import StrictRule
from reid_audit.pipeline.steps import Audit
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Bools


class Strict:
    def __init__(self, audit: Audit) -> None:
        self.audited, experiment = audit.evidence.audited, audit.evidence.experiment
        self.rules = [
            (check_id, finding.fix)
            for check_id, findings in audit.findings.items()
            for finding in findings
            if isinstance(finding.fix, StrictRule) and audit.settings.gate.reports(check_id)
        ]
        self._truth = audit.evidence.truth
        self._rows = np.arange(len(experiment.gallery))
        self._dropping = [rule for _, rule in self.rules if len(rule.drop_gallery)]
        removable = [self.dropped([rule]) for rule in self._dropping]
        scorer = audit.evidence.scorer
        self._scorer = Scorer(experiment, removable, sources=scorer.sources) if removable else scorer

    @property
    def all_rules(self) -> list[StrictRule]:
        return [rule for _, rule in self.rules]

    @cached_property
    def together(self) -> Result:
        """The result under all the strict rules."""
        return self.result(self.all_rules)

    @property
    def split(self) -> str:
        return self._truth.fingerprint(self.together.protocol, self.dropped(self.all_rules))

    def dropped(self, rules: Sequence[StrictRule]) -> Bools:
        return np.isin(self._rows, np.concatenate([[], *(rule.drop_gallery for rule in rules)]))

    def protocol(self, rules: Sequence[StrictRule]) -> Protocol:
        return replace(
            self.audited.protocol, **{name: value for rule in rules for name, value in rule.settings.items()}
        )

    def result(self, rules: Sequence[StrictRule]) -> Result:
        without = tuple(position for position, rule in enumerate(self._dropping) if rule in rules)
        return self._scorer.score(self.protocol(rules), without)

    def loses_half(self, result: Result) -> bool:
        return bool(2 * result.matched.sum() <= self.audited.matched.sum())
