"""Drawn videos of animals. Each video has its own ground, and a model that sees some of it."""

from pathlib import Path

import numpy as np
from experiments import write_table
from PIL import Image, ImageDraw

NAMELESS = "{serial:05}.png"


def write_videos(
    folder,
    split="random",
    name=NAMELESS,
    videos=3,
    animals=12,
    frames=8,
    pictures=True,
    columns=(),
    drift=0.0,
):
    """`split` is random, video or none. `name` and `columns` may use animal, video, frame and serial."""
    folder, random, rows = Path(folder), np.random.default_rng(0), []
    folder.mkdir(parents=True, exist_ok=True)
    serials = iter(random.permutation(animals * videos * frames) * 7)
    for animal in range(animals):
        coat, looks = random.integers(0, 256, (4, 2, 3), np.uint8), random.standard_normal(32)
        for video in range(videos):
            ground = Image.fromarray(random.integers(0, 256, (4, 4, 3), np.uint8)).resize((56, 40))
            scene, queries = (
                1.3 * random.standard_normal(32),
                random.choice(frames, frames // 4, replace=False),
            )
            for frame in range(frames):
                scene = scene + drift * random.standard_normal(32)
                row = {"animal": animal + 1, "video": video, "serial": next(serials)}
                row |= {
                    "frame": 1000 * video + frame,
                    "features": looks + scene + 0.6 * random.standard_normal(32),
                }
                row["side"] = "query" if (video == 0 if split == "video" else frame in queries) else "gallery"
                row["image"] = name.format(**row)
                if pictures:
                    (folder / row["image"]).parent.mkdir(parents=True, exist_ok=True)
                    _frame(ground, coat, random).save(folder / row["image"])
                rows.append(row)
    for side in ("query", "gallery") if split != "none" else ("",):
        own = [row for row in rows if side in ("", row["side"])]
        table = {"image": [row["image"] for row in own], "id": [row["animal"] for row in own]}
        table |= {header: [text.format(**row) for row in own] for header, text in dict(columns).items()}
        write_table(folder / f"{side or 'labels'}.csv", table)
        np.save(folder / f"{side}_features.npy".lstrip("_"), np.float32([row["features"] for row in own]))
    return folder


def _frame(ground, coat, random):
    x, y = random.integers(0, 3, 2).tolist()
    picture, body = ground.crop((x, y, x + 52, y + 36)), Image.new("L", (28, 20))
    ImageDraw.Draw(body).ellipse((0, 0, 27, 19), 255)
    picture.paste(
        Image.fromarray(coat).resize((28, 20), 0), tuple(random.integers((8, 2), (16, 14)).tolist()), body
    )
    return picture
