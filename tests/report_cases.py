"""Experiments of every shape, for the tests of the report's outputs."""

from dataclasses import replace
from functools import cache
from importlib.resources import files

import numpy as np
from experiments import make_run

import reid_audit
from reid_audit.model.finding import Status
from reid_audit.report.values import CheckOutcome

HOSTILE = ["<script>alert(1)</script>", "[red]x[/red]", "a|b", "=1+1", "\x1b[31mred", "`*_x_*`[a](b)&amp;"]


def sample(name):
    return reid_audit.audit(str(files("reid_audit_samples") / name))


def with_finding(report, finding):
    """As a plugin's check would add it."""
    check = CheckOutcome(
        "plugin", "A plugin.", finding.level, [finding], "", {}, finding.level == Status.ERROR
    )
    return replace(report, checks=[*report.checks, check])


def hostile_run():
    run = make_run(people=36, cameras=6, noise=1.3)
    for name, side in run.sides.items():
        side.columns = {
            "id": np.array([f"{HOSTILE[each % 6]}{each}" for each in side.columns["id"]]),
            "camera": np.array(HOSTILE)[side.columns["camera"] - 1],
            "image": np.array([f"{HOSTILE[row % 6]}{name}{row}.jpg" for row in range(len(side.features))]),
        }
    weak = run.query.columns["camera"] == HOSTILE[0]
    run.query.features[weak] = np.random.default_rng(0).standard_normal((weak.sum(), 32))
    return run


def _hostile():
    report = with_finding(
        hostile_run().audit(), reid_audit.error(" ".join(HOSTILE), " ".join(HOSTILE), [0], [1])
    )
    return replace(report, experiment=HOSTILE[0] + HOSTILE[4], inputs={"claim": " ".join(HOSTILE)})


def _crowded():
    run = make_run(people=500, queries=3, gallery=20, cameras=200, noise=1.2).with_names()
    pairs = [(("gallery", row), ("gallery", row + 1)) for row in range(9_999)]
    report = with_finding(run.audit(), reid_audit.warning("Many rows.", "Look.", gallery=range(10_000)))
    return with_finding(report, reid_audit.warning("Many pairs.", "Look.", pairs=pairs))


def _broken_rows():
    run = make_run(noise=1.6)
    run.query.features[:5], run.gallery.features[:3], run.gallery.features[3] = np.nan, np.inf, 0
    for side in run.sides.values():
        side.columns["time"] = 1_700_000_000 + 900 * np.arange(len(side.features))
    return run.audit()


def _collapsed():
    run = make_run()
    run.query.features[:], run.gallery.features[:] = 1, 1
    return run.audit()


def _places(**options):
    random = np.random.default_rng(0)
    features, arrays = random.standard_normal((80, 16)), {}
    for side in ("query", "gallery"):
        arrays[f"{side}_features"] = features + 0.8 * random.standard_normal(features.shape)
        arrays[side] = {
            "easting": 500_000.5 + 20.3 * np.arange(80) + random.uniform(0, 9, 80),
            "northing": np.full(80, 4_000_000.5),
            "city": np.repeat(["north", "south"], 40),
            "night": np.arange(80) % 3 == 0,
        }
    return reid_audit.audit(arrays, **options)


def _one_set():
    gallery = make_run(noise=1.5).gallery
    return reid_audit.audit(features=gallery.features, ids=gallery.columns["id"], protocol="wildlife")


CASES = {
    "clean": lambda: sample("clean"),
    "flawed": lambda: sample("flawed"),
    "hostile": _hostile,
    "crowded": _crowded,
    "matrix": lambda: (run := make_run(noise=1.6)).audit({"distances": 1 + run.distances()}),
    "no-cameras": lambda: make_run(noise=1.6).without("camera").audit(),
    "tiny": lambda: make_run(people=2, queries=1, gallery=2).audit(),
    "one-per-id": lambda: make_run(noise=1.6).audit(gallery="one-per-id", ranks="1"),
    "one-set": _one_set,
    "broken-rows": _broken_rows,
    "collapsed": _collapsed,
    "places": _places,
    "unscorable": lambda: _places(truth="none"),
}


@cache
def report_of(case):
    return CASES[case]()


@cache
def page_of(case):
    return report_of(case).to_html(thumbnails=case == "flawed")
