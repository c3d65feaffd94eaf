"""The official splits that can be recognised, and the names that they go by."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from reid_audit.catalog.hashes import HASHES
from reid_audit.catalog.hashing import SplitHashes
from reid_audit.model.protocol import TaskName
from reid_audit.support.choices import choose


@dataclass(frozen=True)
class Benchmark:
    id: str
    title: str
    # Gallery counts leave out junk. None where the count has not been verified, or where each
    # trial draws that side, with one image for each identity and camera.
    queries: int | None = None
    gallery: int | None = None
    # Identities that have a query.
    identities: int | None = None
    variant: str = ""
    # Queries and gallery together, where that is the published count.
    images: int | None = None
    # Every image is a query against all the others.
    is_one_set: bool = False
    # All identities have equally many images, so other data sets can have these counts too.
    is_regular: bool = False
    # How many cameras the queries and the gallery come from, where that helps to recognise it.
    cameras: tuple[int, int] | None = None
    # For a variant that labels cannot tell: a pattern for the paths that show it.
    shown_by: str = ""
    junk: int = 0
    distractors: int = 0
    task: TaskName = "identities"
    # A sentence for the report, about what the labels cannot show.
    caveat: str = ""
    # The protocol settings that its papers use, where they differ from the defaults.
    rules: Mapping[str, Any] = field(default_factory=dict, hash=False)
    # For places along a route: how many frames from the query's its ground truth lets a match be.
    tolerance: float | None = None
    # The metrics that its papers give, beyond the usual ones.
    metrics: tuple[str, ...] = ()
    # How many trials its papers average.
    trials: int = 1

    @property
    def name(self) -> str:
        return f"{self.id}-{self.variant}" if self.variant else self.id

    @property
    def full_title(self) -> str:
        return f"{self.title} ({self.variant})" if self.variant else self.title

    @property
    def hashes(self) -> SplitHashes | None:
        """None for a split that is known by its counts alone."""
        return HASHES.get(self.name) or HASHES.get(self.id)


_MSMT17_VERSIONS = "V1 and V2 (faces blurred) have the same labels, so say which you used."
_LTCC_SETTINGS = (
    "Papers give its general setting, which is the default here, and --protocol clothes-changing."
)
_NO_CAMERAS = {"camera_rule": "off"}

_MSMT17 = partial(Benchmark, "msmt17", "MSMT17", 11_659, 82_161, 3060)
_VEHICLE_ID = partial(Benchmark, "vehicleid", "VehicleID")
_VISIBLE_INFRARED = partial(Benchmark, metrics=("mINP",), trials=10)
_SYSU = partial(_VISIBLE_INFRARED, "sysu-mm01", "SYSU-MM01", rules={"camera_rule": "sysu", "cmc": "identity"})
_REGDB = partial(_VISIBLE_INFRARED, "regdb", "RegDB", 2060, 2060, 206, is_regular=True, rules=_NO_CAMERAS)
_LLCM = partial(_VISIBLE_INFRARED, "llcm", "LLCM", rules={"cmc": "identity"})
_PRCC = partial(Benchmark, "prcc", "PRCC", rules=_NO_CAMERAS)
# The image that a caption describes is one of its matches.
_TEXT_TO_IMAGE = partial(Benchmark, rules=_NO_CAMERAS | {"leave_one_out": False}, metrics=("mINP",))
_UNIVERSITY = partial(
    Benchmark,
    "university1652",
    "University-1652",
    rules=_NO_CAMERAS | {"ap": "trapezoid"},
    metrics=("recall@1%",),
)

BENCHMARKS = (
    Benchmark("market1501", "Market-1501", 3368, 15_913, 750, junk=3819, distractors=2798),
    Benchmark("market1501", "Market-1501", 3368, 515_913, 750, "500k", junk=3819, distractors=502_798),
    _MSMT17(caveat=_MSMT17_VERSIONS),
    _MSMT17("v1", shown_by=r"msmt17\W?v1\b"),
    _MSMT17("v2", shown_by=r"msmt17\W?v2\b|mask-test-v2"),
    Benchmark("veri776", "VeRi-776", 1678, 11_579, 200),
    Benchmark("cuhk03-np", "CUHK03-NP", 1400, 5332, 700, "detected"),
    Benchmark("cuhk03-np", "CUHK03-NP", 1400, 5328, 700, "labeled"),
    Benchmark("dukemtmc-reid", "DukeMTMC-reID", 2228, 17_661, 702),
    Benchmark("occluded-duke", "Occluded-Duke", 2210, 17_661, 519),
    Benchmark("mars", "MARS", 1980, 11_310, 626, "official", junk=870),
    Benchmark("mars", "MARS", 1980, 9330, 626, "toolbox", caveat="Its gallery lacks the query tracklets."),
    *(
        split
        for ids, images in ((800, 6493), (1600, 13_377), (2400, 19_777))
        for split in (
            _VEHICLE_ID(images - ids, ids, ids, str(ids), rules=_NO_CAMERAS, trials=10),
            # With all its images as one set, the figure is the exact mean over every draw of the gallery.
            _VEHICLE_ID(
                images, images, ids, str(ids), is_one_set=True, rules=_NO_CAMERAS | {"gallery": "one-per-id"}
            ),
        )
    ),
    *(
        Benchmark("veri-wild", "VERI-Wild", identities=identities, variant=str(identities), images=images)
        for identities, images in ((3000, 41_861), (5000, 69_389), (10_000, 138_517))
    ),
    _SYSU(3803, 301, 96, "all", cameras=(2, 4)),
    _SYSU(3803, 112, 96, "indoor", cameras=(2, 2)),
    _SYSU(3803, 3010, 96, "all-multi-shot", cameras=(2, 4)),
    _SYSU(3803, 1120, 96, "indoor-multi-shot", cameras=(2, 2)),
    _REGDB(caveat="Its two directions have the same labels, so say which you used."),
    _REGDB(variant="visible-to-thermal", shown_by=r"/visible/|(visible|\bv)\W?(to|2)\W?(thermal|t\b)"),
    _REGDB(variant="thermal-to-visible", shown_by=r"/thermal/|(thermal|\bt)\W?(to|2)\W?(visible|v\b)"),
    _LLCM(7166, None, 351, "ir-to-vis", cameras=(8, 9)),
    # Its toolbox draws the infrared side in both directions, so here the drawn images are the queries.
    _LLCM(None, 8680, 351, "vis-to-ir", cameras=(8, 9)),
    _LLCM(8680, None, 351, "visible-queries", cameras=(9, 8)),
    Benchmark("ltcc", "LTCC", 493, 7050, 75, caveat=_LTCC_SETTINGS),
    _PRCC(3543, 3384, 71, "clothes-changing"),
    _PRCC(3873, 3384, 71, "same-clothes"),
    _PRCC(3543, 71, 71, "clothes-changing-single-shot", trials=10),
    _PRCC(3873, 71, 71, "same-clothes-single-shot", trials=10),
    _TEXT_TO_IMAGE("cuhk-pedes", "CUHK-PEDES", 6156, 3074, 1000),
    _TEXT_TO_IMAGE("icfg-pedes", "ICFG-PEDES", 19_848, 19_848, 1000),
    _TEXT_TO_IMAGE("rstpreid", "RSTPReid", 2000, 1000, 200, is_regular=True),
    _UNIVERSITY(37_855, 951, 701, "drone-to-satellite"),
    _UNIVERSITY(701, 51_355, 701, "satellite-to-drone"),
    Benchmark(
        "msls-val", "MSLS val", 740, 18_871, metrics=("map@1", "map@5", "map@10", "map@20"), task="places"
    ),
    Benchmark("pitts30k", "Pitts30k test", 6816, 10_000, task="places"),
    Benchmark("pitts30k-val", "Pitts30k val", 7608, 10_000, task="places"),
    Benchmark("pitts250k", "Pitts250k test", 8280, task="places"),
    Benchmark("tokyo247", "Tokyo 24/7", 315, 75_984, task="places", rules={"cutouts": 12}),
    # Every tenth frame is a query, as in gsv-cities.
    Benchmark("nordland", "Nordland", 2760, 27_592, task="places", tolerance=1),
    Benchmark("nordland", "Nordland", 27_592, 27_592, variant="patch-netvlad", task="places", tolerance=7),
    Benchmark("nordland", "Nordland", 3000, 3000, variant="seqnet", task="places", tolerance=1),
    Benchmark("sped", "SPED", 607, 607, task="places", tolerance=0),
)
IDENTITY_SPLITS = [split for split in BENCHMARKS if split.task == "identities"]
PLACE_SPLITS = [split for split in BENCHMARKS if split not in IDENTITY_SPLITS]
# MSLS val's queries before the 7 with no match are dropped.
MSLS_VAL_FILTERED = 747

_OTHER_NAMES = {
    "market": "market1501",
    "market-500k": "market1501-500k",
    "msmt": "msmt17",
    "sysu": "sysu-mm01",
    "sysu-all": "sysu-mm01-all",
    "sysu-mm01-all-search": "sysu-mm01-all",
    "sysu-indoor": "sysu-mm01-indoor",
    "sysu-mm01-indoor-search": "sysu-mm01-indoor",
    "regdb-v2t": "regdb-visible-to-thermal",
    "regdb-t2v": "regdb-thermal-to-visible",
    "rstp": "rstpreid",
    "veri": "veri776",
    "cuhk03": "cuhk03-np",
    "cuhk03-detected": "cuhk03-np-detected",
    "cuhk03-labeled": "cuhk03-np-labeled",
    "duke": "dukemtmc-reid",
    "dukemtmc": "dukemtmc-reid",
    "msls": "msls-val",
    "tokyo": "tokyo247",
    "pitts30k-test": "pitts30k",
    "pitts250k-test": "pitts250k",
}
NAMES = tuple(dict.fromkeys(name for split in BENCHMARKS for name in (split.id, split.name)))


def plain_name(text: str) -> str:
    """Without case and punctuation."""
    return re.sub(r"[\W_]", "", text.lower()).replace("labelled", "labeled")


_BY_PLAIN_NAME = {
    plain_name(text): name for text, name in ({name: name for name in NAMES} | _OTHER_NAMES).items()
}


def known_name(text: str) -> str | None:
    """The id, or id and variant, that `text` spells in any case and punctuation."""
    return _BY_PLAIN_NAME.get(plain_name(text))


def benchmark_name(text: str, source: str) -> str:
    """As `known_name`, but an unknown name is an error that suggests the nearest."""
    return known_name(text) or choose(text.strip().lower(), NAMES, "benchmark", source)


def benchmarks_named(name: str) -> list[Benchmark]:
    """The splits that the name can mean. A run whose paths show no variant may still be the named one."""
    named = [split for split in BENCHMARKS if name in (split.id, split.name)]
    if named and named[0].shown_by:
        named += [split for split in BENCHMARKS if split.name == named[0].id]
    return named
