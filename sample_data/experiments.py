"""Who is seen where and when in the samples, and the faults planted in the flawed one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from . import flawed_evaluator, plain_evaluator
from .drives import draw_places
from .embedding import embed
from .files import start_afresh, write_claim, write_table
from .pedestrians import CAMERAS, Person, invent_person, photograph

START = datetime(2024, 5, 13, 8, tzinfo=timezone(timedelta(hours=2)))
# Hours from a person's first sighting to each later one: the same walk, that day, and the next two.
GAPS = ((0.3, 0.9), (3.2, 5), (6, 8), (23, 30), (47, 54))
HUE_DRIFT_PER_HOUR = 0.0018
DARK_CAMERA, NAIVE_CLOCK_CAMERA, GPUS = 4, 3, 8

CONFIG = """\
# Settings for reid-audit. This sample needs none: its files have the usual names.

# [thresholds]
# sharpness = 100

# [[waivers]]
# check = "timezone"
# reason = "camera 3 logs local time"
"""


@dataclass(frozen=True)
class Sighting:
    id: int
    person: Person
    camera: int
    time: datetime
    hidden: float = 0.0
    blurred: bool = False

    @property
    def name(self) -> str:
        return f"{self.id:04}_c{self.camera}s1_{(self.time - START).total_seconds():06.0f}_00.jpg"


def sightings(people: int, random: np.random.Generator) -> tuple[list[Sighting], list[Sighting]]:
    """Queries and gallery. As in Market-1501, the gallery also holds each query's own camera."""
    query, gallery = [], []
    for id in range(101, 101 + people):
        person, route = invent_person(random), random.permutation(list(CAMERAS)).tolist()
        arrival, drift = random.uniform(0, 4), random.choice([-1, 1]) * HUE_DRIFT_PER_HOUR
        hours = [0.0, *(random.uniform(*gap) for gap in GAPS)]
        for visit, (hour, camera) in enumerate(zip(hours, route + route[:2], strict=True)):
            time = START + timedelta(seconds=round(3600 * (arrival + hour)))
            seen = Sighting(id, person.shifted(drift * hour), camera, time)
            gallery.append(seen)
            if visit < 2:
                query.append(replace(seen, time=time + timedelta(seconds=int(random.integers(5, 40)))))
    return query, gallery


def take_pictures(
    folder: Path, side: str, seen: Sequence[Sighting], flawed: bool, random: np.random.Generator
) -> list[dict[str, str]]:
    (folder / side).mkdir()
    rows = []
    for each in seen:
        light = random.uniform(0.9, 1.1) * (0.76 if each.camera == DARK_CAMERA else 1)
        image = photograph(each.person, CAMERAS[each.camera], light, each.hidden, random)
        if each.blurred:
            image = image.filter(ImageFilter.GaussianBlur(2))
        image.save(folder / side / each.name, quality=80, optimize=True)
        naive = flawed and each.camera == NAIVE_CLOCK_CAMERA
        rows.append(
            {
                "image": f"{side}/{each.name}",
                "id": str(each.id),
                "camera": str(each.camera),
                "time": (each.time.replace(tzinfo=None) if naive else each.time).isoformat(),
                "occlusion": f"{each.hidden:.2f}",
            }
        )
    return rows


def resized_copy(folder: Path, row: dict[str, str]) -> dict[str, str]:
    name = row["image"].replace("_00.jpg", "_01.jpg")
    with Image.open(folder / row["image"]) as image:
        image.resize((96, 192), Image.Resampling.LANCZOS).save(folder / name, quality=90, optimize=True)
    return row | {"image": name}


def draw(folder: Path, people: int, seed: int, flawed: bool) -> None:
    random = np.random.default_rng(seed)
    start_afresh(folder)
    query, gallery = sightings(people, random)
    occluded, blurred, copied = np.split(random.choice(len(gallery), 22, replace=False), [10, 18])
    if flawed:
        for row in occluded:
            gallery[row] = replace(gallery[row], hidden=round(random.uniform(0.45, 0.65), 2))
        for row in blurred:
            gallery[row] = replace(gallery[row], blurred=True)
    tables = {
        side: take_pictures(folder, side, seen, flawed, random)
        for side, seen in (("query", query), ("gallery", gallery))
    }
    if flawed:
        rows = tables["gallery"]
        rows += [resized_copy(folder, rows[row]) for row in copied]
        rows.sort(key=lambda row: row["image"])
        # A distributed sampler repeats the first rows until every GPU has as many.
        rows += rows[: -len(rows) % GPUS]
        (folder / "reid-audit.toml").write_text(CONFIG, encoding="utf-8")

    features = {side: np.array([embed(folder / row["image"]) for row in tables[side]]) for side in tables}
    for side, table in tables.items():
        np.save(folder / f"{side}_features.npy", features[side])
        write_table(folder / f"{side}.csv", table)
    trained = (f"train/{id:04}_c{id % 4 + 1}s1_{id * 700:06}_00.jpg\n" for id in range(1, 61))
    (folder / "train.txt").write_text("".join(trained), encoding="utf-8")

    q_pids, g_pids, q_camids, g_camids = (
        np.array([int(row[column]) for row in table])
        for column in ("id", "camera")
        for table in tables.values()
    )
    evaluate = flawed_evaluator.evaluate if flawed else plain_evaluator.evaluate
    cmc, mean_ap = evaluate(1 - features["query"] @ features["gallery"].T, q_pids, g_pids, q_camids, g_camids)
    write_claim(folder, {"mAP": mean_ap} | {f"rank-{k}": cmc[k - 1] for k in (1, 5, 10)})


def draw_all(root: Path) -> None:
    draw(root / "clean", people=40, seed=1, flawed=False)
    draw(root / "flawed", people=41, seed=2, flawed=True)
    draw_places(root / "places", seed=3)
