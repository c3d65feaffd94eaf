"""What `probe` found, as lines of text."""

from collections import Counter
from collections.abc import Iterator

from reid_audit.probing.report import FolderEntry, FolderReport, ProbeReport
from reid_audit.support.wording import count, listing


def lines(report: ProbeReport) -> Iterator[str]:
    yield f"{report.target}({report.called_with}) -> {report.read_as}"
    yield from report.remarks
    for finding in sorted(report.findings, key=lambda each: not each.is_mistake):
        kind, remedy = ("error", "Remedy: ") if finding.is_mistake else ("note", "")
        yield from ("", f"{kind:<7} {finding.id}", f"  {finding.message}", f"  {remedy}{finding.advice}")
    for each in report.unexplained:
        yield from ("", "error   unexplained", f"  {each.message}")
        yield from (f"    {name:<16} {values}" for name, values in each.input.items())
        for name, expected in each.expected.items():
            yield f"  {name}: expected {expected:.6g}, returned {each.returned[name]:.6g}"
    yield from ("", _verdict(report))


def _verdict(report: ProbeReport) -> str:
    faults = []
    if report.mistakes:
        faults.append(f"{count(len(report.mistakes), 'mistake')} ({listing(report.mistakes, 9)})")
    if report.unexplained:
        faults.append("behaviour that nothing known reproduces")
    notes = count(sum(not each.is_mistake for each in report.findings), "note")
    return f"FAIL: {listing(faults)}; {notes}." if faults else f"PASS: no mistake found; {notes}."


def entry_line(entry: FolderEntry) -> str:
    outcome = entry.outcome
    if isinstance(outcome, ProbeReport):
        faults = outcome.mistakes + (["unexplained"] if outcome.unexplained else [])
        notes = [each for each in outcome.deviations if each not in faults]
        pieces = [", ".join(faults), f"(notes: {', '.join(notes)})" if notes else ""]
        detail = " ".join(filter(None, pieces))
    else:
        detail = f"{outcome.cause.rstrip('.')}."
    return f"{entry.verdict.upper():<7}  {entry.target}  {detail}".rstrip()


def folder_summary(report: FolderReport) -> Iterator[str]:
    yield ""
    errors = [each.outcome for each in report.entries if each.verdict == "error"]
    yield from dict.fromkeys(each.remedy for each in errors if not isinstance(each, ProbeReport))
    yield "For the details of one evaluator, give its FILE:FUNCTION."
    counts = Counter(each.verdict for each in report.entries)
    words = {"pass": "passed", "fail": "failed", "error": "could not be probed", "skipped": "gave no figures"}
    tally = listing(f"{counts[key]} {words[key]}" for key in words if counts[key])
    yield f"{report.verdict.upper()}: {tally}."
