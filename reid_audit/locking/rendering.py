"""The outcome of `lock` or `verify`, as plain text and as Markdown."""

from reid_audit.locking.outcome import LockOutcome, RunOutcome
from reid_audit.report.rendering.markdown import escaped
from reid_audit.report.rendering.plain_text import printable


def render_text(outcome: LockOutcome) -> str:
    lines, width = [], max(len(printable(run.path)) for run in outcome.runs)
    for run in outcome.runs:
        lines.append(f"{_status(run):4}  {printable(run.path):{width}}  {run.figures}".rstrip())
        lines += [f"        {line}" for line in _details(run)]
    return "\n".join(map(printable, [*lines, "", outcome.headline]))


def render_markdown(outcome: LockOutcome) -> str:
    lines = [f"**{escaped(outcome.headline)}**", ""]
    for run in outcome.runs:
        lines.append(f"- **{_status(run)}** {escaped(run.path)}: {escaped(run.figures or 'no figures')}")
        lines += [f"  - {escaped(line)}" for line in _details(run)]
    return "\n".join(lines)


def _status(run: RunOutcome) -> str:
    return "FAIL" if run.failures else "ok"


def _details(run: RunOutcome) -> list[str]:
    return [*run.failures, *(f"Note: {each}" for each in run.notes)]
