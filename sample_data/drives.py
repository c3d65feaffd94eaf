"""Where and when the place sample's streets were driven, laid out as the flat variant of MSLS."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from . import place_evaluator
from .embedding import embed_street
from .files import start_afresh, write_claim, write_table
from .streets import invent_street, street_view

# Each split's cities, by number, with their latitude and longitude.
CITIES = {"train": {1: (52.37, 4.89), 2: (38.72, -9.14)}, "val": {3: (45.46, 9.19), 4: (41.88, -87.63)}}
STREETS, FRAMES = 2, 8
# In metres.
FRAME_STEP, CLUSTER_LENGTH, STREET_GAP = 12, 24, 600
METRES_PER_DEGREE = 111_200
START = datetime(2024, 3, 4, tzinfo=UTC)
# Each street is driven once at each of these hours of solar time, under this sky.
DRIVES = ((9, (168, 204, 236)), (13, (206, 210, 216)), (16, (226, 212, 190)), (23, (120, 136, 200)))


def drive_through(
    city: int, origin: tuple[float, float], sequences: Iterator[int], random: np.random.Generator
) -> Iterator[tuple[dict[str, str], Image.Image]]:
    length = FRAMES * FRAME_STEP
    for street in range(STREETS):
        houses, bearing = invent_street(length, random), random.uniform(0, 2 * math.pi)
        for (hour, sky), sequence in zip(DRIVES, sequences, strict=False):
            start = START + timedelta(days=sequence, hours=hour - origin[1] / 15)
            for frame, at in enumerate(FRAME_STEP * (np.arange(FRAMES) + random.uniform(0.05, 0.95))):
                east, north = at * math.sin(bearing), at * math.cos(bearing) + street * STREET_GAP
                east /= math.cos(math.radians(origin[0]))
                row = {
                    "key": random.bytes(6).hex(),
                    "sequence_id": str(sequence),
                    "city_id": str(city),
                    "cluster": str(int((street * length + at) // CLUSTER_LENGTH)),
                    "latitude": f"{origin[0] + north / METRES_PER_DEGREE:.7f}",
                    "longitude": f"{origin[1] + east / METRES_PER_DEGREE:.7f}",
                    "captured_at": f"{1000 * (start.timestamp() + 2 * frame):.0f}",
                }
                yield row, street_view(houses, at, sky, hour > 20, random)


def image_path(split: str, row: dict[str, str]) -> Path:
    return Path(split, row["city_id"].zfill(3), row["sequence_id"].zfill(4), f"{row['key']}.jpg")


def draw_places(folder: Path, seed: int) -> None:
    random, sequences = np.random.default_rng(seed), count(1)
    start_afresh(folder)
    (folder / "postprocessed_csv").mkdir()
    tables: dict[str, list[dict[str, str]]] = {split: [] for split in CITIES}
    for split, cities in CITIES.items():
        for city, origin in cities.items():
            for row, image in drive_through(city, origin, sequences, random):
                path = folder / image_path(split, row)
                path.parent.mkdir(parents=True, exist_ok=True)
                image.save(path, quality=80, optimize=True)
                tables[split].append(row)
        write_table(folder / "postprocessed_csv" / f"{split}.csv", tables[split])
    descriptors = np.array([embed_street(folder / image_path("val", row)) for row in tables["val"]])
    np.save(folder / "val_descriptors.npy", descriptors)
    write_claim(folder, place_evaluator.evaluate(descriptors, tables["val"]))
