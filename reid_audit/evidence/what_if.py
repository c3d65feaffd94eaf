"""Scores the audited experiment again, with something changed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from reid_audit.errors import InputError
from reid_audit.model.finding import Effect, Unavailable
from reid_audit.model.protocol import Protocol, parse_settings
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Floats, Ints, Texts
from reid_audit.tasks.validation import require_protocol_inputs

# These settings describe the user's model, so other features are scored without them.
_PLAIN_FEATURES = {
    "metric": "cosine",
    "multi_query": False,
    "query_expansion": False,
    "rerank": False,
    "post_processed": False,
}


class WhatIf:
    """Measures the effect of changing the protocol, as in `what_if(camera_rule="off")`."""

    def __init__(self, scorer: Scorer, audited: Result) -> None:
        self._scorer, self._audited = scorer, audited

    def result(
        self,
        *,
        features: Floats | None = None,
        columns: Mapping[str, Texts] | None = None,
        queries: Ints | None = None,
        **settings: Any,
    ) -> Result:
        """`features` and label `columns` replace the experiment's; their rows are the queries', then the
        gallery's. With `queries`, only those are scored. An unknown setting or value raises ValueError.
        """
        protocol = self._protocol(settings if features is None else _PLAIN_FEATURES | settings)
        scorer = self._scorer if features is None and not columns else self._changed(features, columns or {})
        try:
            require_protocol_inputs(scorer.experiment, protocol)
        except InputError as problem:
            raise Unavailable(f"{problem.remedy} In this experiment, {problem.cause}.") from problem
        return (scorer if queries is None else scorer.of_queries(queries)).score(protocol)

    def __call__(self, **changes: Any) -> Effect:
        return self.result(**changes).minus(self._audited)

    def _protocol(self, settings: Mapping[str, Any]) -> Protocol:
        try:
            protocol = replace(self._audited.protocol, **parse_settings(settings, "what_if"))
        except InputError as problem:
            # The check is at fault, not the user's input.
            raise ValueError(str(problem)) from None
        if protocol.needs_features and protocol.metric == "given" and "metric" not in settings:
            return replace(protocol, metric=Protocol.metric)
        return protocol

    def _changed(self, features: Floats | None, columns: Mapping[str, Texts]) -> Scorer:
        experiment = self._scorer.experiment
        queries, rows = len(experiment.query), len(experiment.query) + len(experiment.gallery)
        if any(each is not None and len(each) != rows for each in (features, *columns.values())):
            raise ValueError(f"what_if needs {rows} rows: the queries, and then the gallery")
        for (name, side), part in zip(
            experiment.sides(), (slice(queries), slice(queries, None)), strict=True
        ):
            table = side.table | {column: cells[part] for column, cells in columns.items()}
            stored = side.features if features is None else features[part]
            experiment = experiment.with_side(name, replace(side, table=table, features=stored))
        if features is None:
            return self._scorer.relabelled(experiment)
        return Scorer(replace(experiment, matrix=None, predictions=None))
