"""The official splits that can be recognised, and the names that they go by."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from reid_audit.catalog.hashes import PRINTS
from reid_audit.catalog.prints import Prints
from reid_audit.model.protocol import TaskName
from reid_audit.support.choices import choose


@dataclass(frozen=True)
class Benchmark:
    id: str
    title: str
    # Gallery counts leave out junk. None where the count has not been verified.
    queries: int | None = None
    gallery: int | None = None
    # Identities that have a query.
    identities: int | None = None
    variant: str = ""
    # Queries and gallery together, where that is the published count.
    images: int | None = None
    junk: int = 0
    distractors: int = 0
    task: TaskName = "identities"
    # What labels cannot tell.
    caveat: str = ""
    # The protocol settings that its papers use, where they differ from the defaults.
    rules: Mapping[str, Any] = field(default_factory=dict, hash=False)
    # For places along a route: how many frames from the query's its ground truth lets a match be.
    tolerance: float | None = None
    # How many trials its papers average.
    trials: int = 1

    @property
    def name(self) -> str:
        return f"{self.id}-{self.variant}" if self.variant else self.id

    @property
    def full_title(self) -> str:
        return f"{self.title} ({self.variant})" if self.variant else self.title

    @property
    def prints(self) -> Prints | None:
        """None for a split that is known by its counts alone."""
        return PRINTS.get(self.name) or PRINTS.get(self.id)


_MSMT17_VERSIONS = "V1 and V2 (faces blurred) have the same labels, so say which you used."
BENCHMARKS = (
    Benchmark("market1501", "Market-1501", 3368, 15_913, 750, junk=3819, distractors=2798),
    Benchmark("market1501", "Market-1501", 3368, 515_913, 750, "500k", junk=3819, distractors=502_798),
    Benchmark("msmt17", "MSMT17", 11_659, 82_161, 3060, caveat=_MSMT17_VERSIONS),
    Benchmark("veri776", "VeRi-776", 1678, 11_579, 200),
    Benchmark("cuhk03-np", "CUHK03-NP", 1400, 5332, 700, "detected"),
    Benchmark("cuhk03-np", "CUHK03-NP", 1400, 5328, 700, "labeled"),
    Benchmark("dukemtmc-reid", "DukeMTMC-reID", 2228, 17_661, 702),
    Benchmark("occluded-duke", "Occluded-Duke", 2210, 17_661, 519),
    Benchmark("mars", "MARS", 1980, 11_310, 626, "official", junk=870),
    Benchmark("mars", "MARS", 1980, 9330, 626, "toolbox", caveat="Its gallery lacks the query tracklets."),
    *(
        Benchmark(
            "vehicleid",
            "VehicleID",
            identities=identities,
            variant=str(identities),
            images=images,
            rules={"camera_rule": "off"},
        )
        for identities, images in ((800, 6493), (1600, 13_377), (2400, 19_777))
    ),
    *(
        Benchmark("veri-wild", "VERI-Wild", identities=identities, variant=str(identities), images=images)
        for identities, images in ((3000, 41_861), (5000, 69_389), (10_000, 138_517))
    ),
    Benchmark("msls-val", "MSLS val", 740, 18_871, task="places"),
    Benchmark("pitts30k", "Pitts30k test", 6816, 10_000, task="places"),
    Benchmark("pitts30k-val", "Pitts30k val", 7608, 10_000, task="places"),
    Benchmark("pitts250k", "Pitts250k test", 8280, task="places"),
    Benchmark("tokyo247", "Tokyo 24/7", 315, 75_984, task="places"),
    # Every tenth frame is a query, as in gsv-cities.
    Benchmark("nordland", "Nordland", 2760, 27_592, task="places", tolerance=1),
    Benchmark("nordland", "Nordland", 27_592, 27_592, variant="patch-netvlad", task="places", tolerance=7),
    Benchmark("nordland", "Nordland", 3000, 3000, variant="seqnet", task="places", tolerance=1),
    Benchmark("sped", "SPED", 607, 607, task="places", tolerance=0),
)
# MSLS val's queries before the 7 with no match are dropped.
MSLS_VAL_FILTERED = 747

_OTHER_NAMES = {
    "market": "market1501",
    "market-500k": "market1501-500k",
    "msmt": "msmt17",
    "msmt17-v1": "msmt17",
    "msmt17-v2": "msmt17",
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


def known_name(text: str) -> str | None:
    """The id, or id and variant, that `text` spells in any case and punctuation."""
    spellings = {name: name for name in NAMES} | _OTHER_NAMES
    return {_plain(spelling): name for spelling, name in spellings.items()}.get(_plain(text))


def benchmark_name(text: str, source: str) -> str:
    """As `known_name`, but an unknown name is an error that suggests the nearest."""
    return known_name(text) or choose(text.strip().lower(), NAMES, "benchmark", source)


def benchmarks_named(name: str) -> list[Benchmark]:
    return [split for split in BENCHMARKS if name in (split.id, split.name)]


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower()).replace("labelled", "labeled")
