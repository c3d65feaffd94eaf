"""Rewrites the parts of the manual that come from the code: python scripts/generate_docs.py"""

from pathlib import Path

from reid_audit.claims.deviations import DISTINCT_DEVIATIONS
from reid_audit.pipeline.registry import documentation_by_id, installed_checks

DOCS = Path(__file__).parents[1] / "docs" / "reference"
MARK = "<!-- Written by scripts/generate_docs.py from here on. -->"


def checks_section() -> str:
    built_in = [
        each for each in installed_checks() if each.function.__module__.startswith("reid_audit_checks.")
    ]
    return "\n".join(f"## {name}\n\n{text}\n" for name, text in documentation_by_id(built_in).items())


def deviations_section() -> str:
    rows = [
        f"| `{each.id}` | {'mistake' if each.is_mistake else 'convention'} | "
        f"{each.cause[0].upper()}{each.cause[1:]} "
        f"| {each.check} |\n"
        for each in DISTINCT_DEVIATIONS
    ]
    return "| Deviation | Kind | What happens | Reported by |\n|---|---|---|---|\n" + "".join(rows)


def generated_pages() -> dict[Path, str]:
    sections = {DOCS / "checks.md": checks_section(), DOCS / "claims.md": deviations_section()}
    return {
        path: f"{path.read_text(encoding='utf-8').partition(MARK)[0]}{MARK}\n\n{section}"
        for path, section in sections.items()
    }


if __name__ == "__main__":
    for page, text in generated_pages().items():
        page.write_text(text, encoding="utf-8")
