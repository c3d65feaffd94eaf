"""Probes one evaluator, or every evaluator in a folder."""

import os
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES

from reid_audit.errors import InputError
from reid_audit.probing.findings import report_on
from reid_audit.probing.process import ProbeOptions, find_in_child, observe_in_child
from reid_audit.probing.report import FolderEntry, ProbeReport
from reid_audit.support.choices import choose

_FORM = "Give a folder, a file, or FILE:FUNCTION as in metrics.py:evaluate."


def probe_evaluator(target: str, options: ProbeOptions) -> ProbeReport:
    """`target` is FILE:FUNCTION, FILE:CLASS or FILE:CLASS.METHOD."""
    file, _, name = target.rpartition(":")
    # pytest writes FILE::FUNCTION.
    file = os.path.expanduser(file.removesuffix(":"))
    if not file or not _is_dotted_name(name):
        raise InputError(target, "there is no such file or folder", _FORM)
    if not os.path.isfile(file):
        if not _is_dotted_name(file) or file.endswith((".py", ".so", ".pyd")):
            raise InputError(
                file, "it is a folder" if os.path.isdir(file) else "there is no such file", _FORM
            )
    else:
        _require_module(file)
    call, outcomes = observe_in_child(file, name, options)
    for setting in options.settings:
        choose(setting, call["parameters"], f"parameter of {name}", "--set")
    return report_on(target, call, outcomes)


def probe_folder(place: str, options: ProbeOptions) -> Iterator[FolderEntry]:
    """`place` is a folder or one file. Each evaluator has a process of its own."""
    if os.path.isfile(place):
        _require_module(place)
    found = find_in_child(place, options)
    if not found:
        raise InputError(
            place,
            "no function or class there takes scores, ranked indices or features, with query and gallery ids",
            "If its parameters have other names, give FILE:FUNCTION. If it scores inline, use `capture`.",
        )
    for setting in options.settings:
        choose(setting, sorted({name for each in found for name in each["parameters"]}), "parameter", "--set")
    project = place if os.path.isdir(place) else "."
    for each in found:
        file = os.path.normpath(each["file"])
        target = f"{file}:{each['name']}"
        outcome: ProbeReport | InputError
        try:
            if "refusal" in each:
                raise InputError(target, *each["refusal"])
            outcome = report_on(target, *observe_in_child(file, each["name"], options, project))
        except InputError as problem:
            outcome = problem
        yield FolderEntry(target, each["line"], outcome)


def _is_dotted_name(text: str) -> bool:
    return all(map(str.isidentifier, text.split(".")))


def _require_module(file: str) -> None:
    if not file.endswith((".py", *EXTENSION_SUFFIXES)):
        raise InputError(file, "it is not a Python module", "Give a .py file, or a compiled extension.")
