"""The figures and effects of an audit, for one trial and for the mean of several."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reid_audit.claims.recipes import Recipe
from reid_audit.claims.search import Verdict
from reid_audit.model.finding import Effect, Finding, Status
from reid_audit.model.repairs import Repair
from reid_audit.model.signature import signature_of
from reid_audit.model.trials import joint_split, mean_of
from reid_audit.pipeline.steps import EVERY_REPAIR, Audit
from reid_audit.pipeline.strict import Strict
from reid_audit.report.values import Change, Effects, Figures
from reid_audit.scoring.result import Result
from reid_audit.support.wording import count, listing


@dataclass(frozen=True)
class Measured:
    audited: Figures
    strict: Figures | None
    # Why there is no strict figure.
    strict_remark: str
    # Under "claim", the deviations. Under "repairs", the repairs left out. Under "strict", the strict rules.
    effects: Mapping[str, Effects]
    # By check id, each with its effect.
    findings: Mapping[str, Sequence[Finding]]


def measure(audits: Sequence[Audit]) -> Measured:
    """`audits` holds one audit for each trial."""
    evidence = audits[0].evidence
    if not evidence.is_scored:
        unscored = Figures(signature_of(evidence.protocol, "none", {"leave-one-out"}), {}, 0)
        return Measured(unscored, None, "nothing was scored", {}, _merged_findings(audits, {}))
    scored = [audit.evidence for audit in audits]
    idle = set.intersection(*(each.task.unused_settings(each.truth, each.protocol) for each in scored))
    stricts = [Strict(audit) for audit in audits]
    strict, strict_remark = _strict_figures(stricts, idle)
    kinds = {
        "claim": _claim_effects(evidence.verdict),
        "repairs": _mean_effects([_repair_effects(audit) for audit in audits]),
        "strict": _mean_effects([_strict_effects(each) for each in stricts]) if strict else None,
    }
    effects = {kind: each for kind, each in kinds.items() if each is not None}
    by_title = {change.title: change.effect for each in effects.values() for change in each.changes}
    audited = _figures([each.audited for each in scored], evidence.split, idle)
    return Measured(audited, strict, strict_remark, effects, _merged_findings(audits, by_title))


def _figures(results: Sequence[Result], split: str, idle: set[str]) -> Figures:
    scored = round(sum(result.scored for result in results) / len(results))
    metrics = mean_of([result.metrics for result in results])
    unshown = frozenset(metrics).difference(results[0].shown_metrics)
    return Figures(
        signature_of(results[0].protocol, split, idle), metrics, scored, frozenset(idle), unshown=unshown
    )


def _strict_figures(stricts: Sequence[Strict], idle: set[str]) -> tuple[Figures | None, str]:
    if not any(strict.rules for strict in stricts):
        return None, "no strict rule found anything to leave out"
    for strict in stricts:
        if strict.loses_half(strict.together):
            kept, queries = strict.together.matched.sum(), count(int(strict.audited.matched.sum()), "query")
            return None, f"withheld: only {kept:,} of {queries} would keep a match"
    split = joint_split(strict.split for strict in stricts)
    return _figures([strict.together for strict in stricts], split, idle), ""


def _strict_effects(strict: Strict) -> Effects:
    alone = [(check_id, rule, strict.result([rule])) for check_id, rule in strict.rules]
    changes = [
        Change(check_id, rule.title, result.minus(strict.audited))
        for check_id, rule, result in alone
        if not strict.loses_half(result)
    ]
    return Effects(changes, strict.together.minus(strict.audited))


def _repair_effects(audit: Audit) -> Effects:
    changes = [
        Change(each.checks[0], title, each.scorer.score(each.protocol).minus(audit.evidence.audited))
        for title, each in audit.unrepaired.items()
    ]
    together = changes[-1].effect if changes else {}
    return Effects([each for each in changes if each.title != EVERY_REPAIR], together)


def _claim_effects(verdict: Verdict | None) -> Effects | None:
    if verdict is None or not verdict.explanations:
        return None
    recipe = verdict.explanations[0]
    changes = [
        Change(step.deviation.id, step.cause, verdict.effect_of(Recipe((step,)))) for step in recipe.steps
    ]
    return Effects(changes, verdict.effect_of(recipe))


def _mean_effects(trials: Sequence[Effects]) -> Effects | None:
    by_trial = [{(each.id, each.title): each.effect for each in trial.changes} for trial in trials]
    changes = [
        Change(*key, mean_of([effects.get(key, {}) for effects in by_trial]))
        for key in dict.fromkeys(key for effects in by_trial for key in effects)
    ]
    together = mean_of([trial.together for trial in trials])
    return Effects(changes, together) if together else None


def _merged_findings(audits: Sequence[Audit], effects: Mapping[str, Effect]) -> dict[str, list[Finding]]:
    """By check id. A finding that several trials share is given once."""
    merged = {}
    for check_id in audits[0].findings:
        alike: defaultdict[object, dict[str, Finding]] = defaultdict(dict)
        for audit in audits:
            # Messages differ in their counts, but the remedy tells one kind of finding from another.
            seen: Counter[object] = Counter()
            for finding in audit.findings[check_id]:
                kind = finding.level, finding.remedy, finding.fix and finding.fix.title
                seen[kind] += 1
                alike[kind, seen[kind]][audit.name] = finding
        merged[check_id] = [_as_one(by_trial, len(audits), effects) for by_trial in alike.values()]
    return merged


def _as_one(by_trial: Mapping[str, Finding], trials: int, effects: Mapping[str, Effect]) -> Finding:
    name, first = next(iter(by_trial.items()))
    own = [finding.effect or {} for finding in by_trial.values()] + [{}] * (trials - len(by_trial))
    effect = mean_of(own) or (effects.get(first.fix.title) if first.fix else None)
    spares_figure = all(each.spares_figure or isinstance(each.fix, Repair) for each in by_trial.values())
    finding = replace(first, effect=effect, fix=None, spares_figure=spares_figure)
    is_everywhere = [each.message for each in by_trial.values()] == [first.message] * trials
    if trials == 1 or (is_everywhere and not (len(first.query) or len(first.gallery) or first.pairs)):
        return finding
    if len(by_trial) == 1:
        where = f"In {name}:"
    else:
        sharing = f"all {trials} trials" if len(by_trial) == trials else listing(by_trial)
        where = f"In {sharing}. For {name}:"
    if first.level == Status.PASS and not first.message:
        return finding
    details = {**first.details, "trials": list(by_trial)}
    return replace(finding, message=f"{where} {first.message}", details=details, trial=name)
