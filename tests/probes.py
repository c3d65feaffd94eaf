"""Probes an evaluator in the test's own process, which is much quicker than in a child."""

import json
import runpy
from types import SimpleNamespace

from checkout import FIXTURES

from reid_audit.guest.probe.calling import observe
from reid_audit.probing.cases import crafted_cases
from reid_audit.probing.findings import report_on

FAULTY = FIXTURES / "evaluators" / "faulty.py"
faulty = SimpleNamespace(**runpy.run_path(str(FAULTY)))


def probe(target, method=None, large=False, **settings):
    """The large cases take the most time, so they are left out unless a test is about them."""

    def cases(form):
        return [each for each in crafted_cases(form) if large or not each.is_large]

    call, *outcomes = json.loads(json.dumps(list(observe(target, cases, method, settings))))
    name = getattr(target, "__name__", "test")
    return report_on(name, call, dict(zip(cases(call["form"]), outcomes, strict=True)))


def named(report):
    assert not report.unexplained
    return set(report.deviations) - {"tie-order"}
