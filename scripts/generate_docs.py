"""Rewrites the parts of the manual that come from the code: python scripts/generate_docs.py

Such a part stands between `<!-- generated: NAME -->` and `<!-- end -->`, where NAME is a key of `SECTIONS`.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from reid_audit.catalog.benchmarks import BENCHMARKS, Benchmark
from reid_audit.catalog.presets import PRESETS
from reid_audit.claims.deviations import DISTINCT_DEVIATIONS
from reid_audit.metrics.definitions import METRICS
from reid_audit.model.protocol import SETTINGS, Protocol, flag_name
from reid_audit.model.setting_values import spell
from reid_audit.pipeline.registry import documentation_by_id, installed_checks

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
# Nearly all presets agree on these, so the page gives them in one sentence.
SHARED_BY_PRESETS = {"sequence_rule": "keep", "junk": "ignore", "distractors": "keep"}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *others = ("| " + " | ".join(row) + " |" for row in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *others])


def as_code(texts: Iterable[str]) -> str:
    return ", ".join(f"`{text}`" for text in texts)


def spelled(settings: Mapping[str, object]) -> str:
    return as_code(f"{flag_name(name)}={spell(value)}" for name, value in settings.items())


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def checks() -> str:
    built_in = [
        each for each in installed_checks() if each.function.__module__.startswith("reid_audit_checks.")
    ]
    return "\n\n".join(f"## {name}\n\n{text}" for name, text in documentation_by_id(built_in).items())


def deviations() -> str:
    rows = [
        (f"`{each.id}`", "mistake" if each.is_mistake else "convention", capitalised(each.cause), each.check)
        for each in DISTINCT_DEVIATIONS
    ]
    return table(["Deviation", "Kind", "What happens", "Reported by"], rows)


def settings(of_places: bool) -> str:
    rows = []
    for name, setting in SETTINGS.items():
        if (setting.only == "places") == of_places:
            values = as_code(setting.choices or filter(None, [setting.placeholder])) or "a switch"
            meaning = capitalised(setting.help.removeprefix("Places: ").removesuffix("."))
            default = spell(getattr(Protocol, name)).replace("+", ",")
            rows.append((f"`{flag_name(name)}`", values, f"`{default}`", meaning))
    return table(["Setting", "Values", "Default", "Meaning"], rows)


def presets() -> str:
    columns = ["metric", "ap", "cmc", "camera_rule", "unmatched"]
    rows = []
    for preset, declared in PRESETS.items():
        further = {
            name: value
            for name, value in declared.items()
            if name not in columns and (name, value) not in SHARED_BY_PRESETS.items()
        }
        rows.append((f"`{preset}`", *(declared.get(name, "") for name in columns), spelled(further)))
    return table(["Preset", *map(flag_name, columns), "Further settings"], rows)


def benchmark_row(split: Benchmark) -> list[str]:
    counts = [f"{count:,}" if count else "" for count in (split.queries, split.gallery, split.identities)]
    sign = "hash" if split.hashes else "counts"
    remarks = [spelled(split.rules), ", ".join(split.metrics)]
    if split.images:
        remarks.append(f"{split.images:,} images in all")
    if split.is_one_set:
        remarks.append("given as one set")
    if split.tolerance is not None:
        remarks.append(f"tolerance {split.tolerance}")
    if split.trials > 1:
        remarks.append(f"{split.trials} trials")
    if split.shown_by:
        sign += " and path"
    return [f"`{split.name}`", *counts, sign, "; ".join(filter(None, remarks))]


def benchmarks() -> str:
    header = ["Name", "Queries", "Gallery", "Ids", "Known by", "Rules and further metrics"]
    return table(header, map(benchmark_row, BENCHMARKS))


def metrics(are_pooled: bool) -> str:
    chosen = [each for each in METRICS if (each.pooled is not None) == are_pooled]
    return table(["Name", "Meaning"], [(as_code(each.general_names), each.meaning) for each in chosen])


SECTIONS: dict[str, Callable[[], str]] = {
    "checks": checks,
    "deviations": deviations,
    "settings": lambda: settings(of_places=False),
    "place-settings": lambda: settings(of_places=True),
    "presets": presets,
    "benchmarks": benchmarks,
    "mean-metrics": lambda: metrics(are_pooled=False),
    "pooled-metrics": lambda: metrics(are_pooled=True),
}


def generated_pages() -> dict[Path, str]:
    pages = {path: path.read_text(encoding="utf-8") for path in DOCS.rglob("*.md")}
    return {
        path: GENERATED.sub(lambda found: f"{found[1]}\n{SECTIONS[found[2]]()}\n\n{found[3]}", text)
        for path, text in pages.items()
        if GENERATED.search(text)
    }


if __name__ == "__main__":
    for page, text in generated_pages().items():
        page.write_text(text, encoding="utf-8")
