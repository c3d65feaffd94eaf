"""Builds the report of a finished audit: figures, effects, statuses and the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from reid_audit.breakdowns.collection import Breakdowns
from reid_audit.claims.blame import stated
from reid_audit.claims.recipes import Recipe
from reid_audit.claims.search import ClaimStatus, Verdict
from reid_audit.metrics.definitions import figures
from reid_audit.model.finding import Effect, Finding, Status
from reid_audit.model.signature import signature_of
from reid_audit.pipeline.gate import exit_code, judge
from reid_audit.pipeline.steps import EVERY_REPAIR, Audit
from reid_audit.pipeline.strict import Strict
from reid_audit.report.report import Report
from reid_audit.report.values import Change, CheckOutcome, ClaimOutcome, Effects, Figures, Sampling
from reid_audit.scoring.intervals import intervals
from reid_audit.scoring.result import Result
from reid_audit.support.arrays import Bools
from reid_audit.support.wording import count, listing


def build_report(audit: Audit, inputs: Mapping[str, str], documentation: Mapping[str, str]) -> Report:
    evidence, gate = audit.evidence, audit.settings.gate
    audited = evidence.audited if evidence.is_scored else None
    verdict = evidence.verdict
    strict_figures, strict_remark, strict_effects = (
        _strict(audit) if audited else (None, "nothing was scored", None)
    )
    kinds = {
        "claim": _claim_effects(audit),
        "repairs": _repair_effects(audit) if audited else None,
        "strict": strict_effects,
    }
    effects = {kind: each for kind, each in kinds.items() if each is not None}
    by_title = {change.title: change.effect for each in effects.values() for change in each.changes}

    checks, ignored = [], []
    for check_id, findings in sorted(audit.findings.items()):
        # A data check that crashed may have missed a repair, so ignoring it cannot hide that.
        if not gate.reports(check_id) and all(each.level != Status.CRASHED for each in findings):
            ignored.append(check_id)
            continue
        undecided = check_id == "claim" and verdict is not None and verdict.status == ClaimStatus.INCONCLUSIVE
        summary = documentation[check_id].partition("\n")[0]
        checks.append(
            judge(check_id, summary, [_measured(each, by_title) for each in findings], gate, undecided)
        )

    headline, breakdowns = _headline(checks, audited, verdict), Breakdowns(evidence, audit.repaired)
    if (benchmark := evidence.benchmark) is not None and benchmark.id is None:
        headline = f"{headline.removesuffix('.')}; this is {benchmark.title}."
    if breakdowns.crashes:
        headline += " A breakdown crashed."
        checks.append(
            judge("breakdowns", "Where the model fails.", breakdowns.crashes, gate, undecided=False)
        )

    return Report(
        experiment=audit.evidence.original.source,
        inputs=inputs,
        headline=headline,
        exit_code=exit_code(checks),
        queries=len(evidence.experiment.query),
        gallery=len(evidence.experiment.gallery),
        audited=_figures(audit, audited)
        if audited
        else Figures(signature_of(evidence.protocol, "none"), {}, 0),
        strict=strict_figures,
        strict_remark=strict_remark,
        claim=_claim_outcome(verdict) if verdict else None,
        checks=checks,
        effects=effects,
        ignored_checks=ignored,
        benchmark=benchmark.id if benchmark else None,
        sampling=_sampling(audit, audited) if audited else None,
        breakdowns=breakdowns.by_name,
        illustrate=breakdowns.illustrations,
    )


def _measured(finding: Finding, effects: Mapping[str, Effect]) -> Finding:
    effect = finding.effect or (finding.fix and effects.get(finding.fix.title))
    return replace(finding, effect=effect or None, fix=None)


def _figures(audit: Audit, result: Result, dropped: Bools | None = None) -> Figures:
    split = audit.evidence.truth.fingerprint(result.protocol, dropped)
    return Figures(signature_of(result.protocol, split), result.metrics, result.scored)


def _sampling(audit: Audit, result: Result) -> Sampling:
    found = intervals(result, audit.evidence.truth)
    return Sampling(found.bounds, found.groups, found.unit, found.caution)


def _strict(audit: Audit) -> tuple[Figures | None, str, Effects | None]:
    strict, audited = Strict(audit), audit.evidence.audited
    if not strict.rules:
        return None, "no strict rule found anything to leave out", None
    result = strict.result(strict.all_rules)
    alone = [(check_id, rule, strict.result([rule])) for check_id, rule in strict.rules]
    changes = [
        Change(check_id, rule.title, each.minus(audited))
        for check_id, rule, each in alone
        if not strict.loses_half(each)
    ]
    if strict.loses_half(result):
        remark = (
            f"withheld: only {result.matched.sum():,} of {count(int(audited.matched.sum()), 'query')} would "
            "keep a match"
        )
        return None, remark, None
    return (
        _figures(audit, result, strict.dropped(strict.all_rules)),
        "",
        Effects(changes, result.minus(audited)),
    )


def _repair_effects(audit: Audit) -> Effects | None:
    audited = audit.evidence.audited
    changes = [
        Change(each.checks[0], title, each.scorer.score(each.protocol).minus(audited))
        for title, each in audit.unrepaired.items()
    ]
    return (
        Effects([each for each in changes if each.title != EVERY_REPAIR], changes[-1].effect)
        if changes
        else None
    )


def _claim_effects(audit: Audit) -> Effects | None:
    verdict = audit.evidence.verdict
    if verdict is None or not verdict.explanations:
        return None
    recipe = verdict.explanations[0]
    changes = [
        Change(step.deviation.id, step.cause, verdict.effect_of(Recipe((step,)))) for step in recipe.steps
    ]
    return Effects(changes, verdict.effect_of(recipe))


def _claim_outcome(verdict: Verdict) -> ClaimOutcome:
    causes = {tuple(recipe.ids): recipe.cause for recipe in reversed(verdict.explanations)}
    explanations = list(dict.fromkeys(tuple(recipe.ids) for recipe in verdict.explanations))
    return ClaimOutcome(
        verdict.claim,
        verdict.status.value,
        explanations,
        [causes[ids] for ids in explanations],
        verdict.is_thin,
        verdict.audited,
    )


def _headline(checks: Sequence[CheckOutcome], audited: Result | None, verdict: Verdict | None) -> str:
    def having(status: Status) -> list[str]:
        return [each.id for each in checks if each.status == status]

    if crashed := having(Status.CRASHED):
        return f"The audit is incomplete, because {listing(crashed)} crashed."
    sentence = (
        _on_the_claim(audited, verdict)
        if audited
        else "These cities have no coordinates, so they cannot be scored offline; the files were validated"
    )
    claim_failed = verdict is not None and verdict.has_failed
    if (errors := having(Status.ERROR)) and not claim_failed:
        sentence += f", but {listing(errors)} found {'an error' if len(errors) == 1 else 'errors'}"
    elif unmet := [each.id for each in checks if each.required and each.skipped]:
        sentence += f", and the required {listing(unmet)} could not run"
    elif not claim_failed and (
        warned := [each.id for each in checks if each.fails and each.status == Status.WARNING]
    ):
        sentence += f", but the warning{'s' * (len(warned) > 1)} from {listing(warned)} failed the run"
    return f"{sentence}."


def _on_the_claim(audited: Result, verdict: Verdict | None) -> str:
    if verdict is None:
        return f"Scored at {figures(audited.metrics)}; there was no claim, so nothing was verified"
    claimed, right = stated(verdict.claim), stated(verdict.claim, verdict.audited)
    causes = " + ".join(verdict.explanations[0].ids) if verdict.explanations else ""
    return {
        ClaimStatus.CONFIRMED: f"The claimed {claimed} {'are' if ' and ' in claimed else 'is'} confirmed",
        ClaimStatus.CONVENTION: f"The claim of {claimed} holds under {causes}; the audited protocol gives "
        f"{right}",
        ClaimStatus.INCONCLUSIVE: f"The claim of {claimed} has too few digits to verify; the audit gives "
        f"{right}",
        ClaimStatus.MISTAKE: f"The claim of {claimed} {'may come' if verdict.is_thin else 'comes'} from a "
        "mistake "
        f"({causes}); the audit gives {right}",
        ClaimStatus.UNEXPLAINED: f"The claim of {claimed} cannot be reproduced; the audit gives {right}",
    }[verdict.status]
