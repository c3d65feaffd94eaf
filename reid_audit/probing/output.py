"""A diagnosis as text."""

from collections.abc import Iterator

from reid_audit.probing.diagnosis import Diagnosis
from reid_audit.support.wording import count, listing


def lines(diagnosis: Diagnosis) -> Iterator[str]:
    yield f"{diagnosis.target}({diagnosis.called_with}) -> {diagnosis.read_as}"
    yield from diagnosis.remarks
    for finding in sorted(diagnosis.findings, key=lambda each: not each.is_mistake):
        yield from ("", f"{'error' if finding.is_mistake else 'note':<7} {finding.id}")
        yield from (f"  {finding.message}", f"  {'Remedy: ' * finding.is_mistake}{finding.advice}")
    for each in diagnosis.unexplained:
        yield from ("", "error   unexplained", f"  {each.message}")
        yield from (f"    {name:<16} {values}" for name, values in each.input.items())
        for name, expected in each.expected.items():
            yield f"  {name}: expected {expected:.6g}, returned {each.returned[name]:.6g}"
    yield from ("", _verdict(diagnosis))


def _verdict(diagnosis: Diagnosis) -> str:
    mistakes = list(dict.fromkeys(each.id for each in diagnosis.findings if each.is_mistake))
    faults = [f"{count(len(mistakes), 'mistake')} ({listing(mistakes, 9)})"] if mistakes else []
    faults += ["behaviour that nothing known reproduces"] if diagnosis.unexplained else []
    notes = count(sum(not each.is_mistake for each in diagnosis.findings), "note")
    return f"FAIL: {listing(faults)}; {notes}." if faults else f"PASS: no mistake found; {notes}."
