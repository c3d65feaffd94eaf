"""Seeded experiments with no fault, which vary in task, size, quality, columns and convention."""

import naive
import numpy as np
from experiments import Run, as_claim, make_run
from routes import ranked, recalls, seen_at

HARMLESS_COLUMNS = {
    "width": lambda random, rows: random.integers(40, 200, rows),
    "confidence": lambda random, rows: random.uniform(0.5, 1, rows).round(3),
    "weather": lambda random, rows: random.choice(["sun", "rain", "fog"], rows),
    "index": lambda random, rows: np.arange(rows),
    "source": lambda random, rows: np.full(rows, "survey"),
    "comment": lambda random, rows: random.choice(["", "", "checked"], rows),
}


def correct_experiment(seed):
    """Arrays and options for `audit`. The claim among the options comes from the naive scorer."""
    random = np.random.default_rng(seed)
    arrays, options = (_places if random.random() < 0.3 else _identities)(random, seed)
    for name, make in HARMLESS_COLUMNS.items():
        if random.random() < 0.2:
            for side in (arrays["query"], arrays["gallery"]):
                side[name] = make(random, len(next(iter(side.values()))))
    return arrays, options


def _identities(random, seed):
    run = make_run(
        seed,
        people=int(random.choice([5, 9, 16, 30, 60, 120])),
        queries=int(random.integers(1, 5)),
        gallery=int(random.integers(3, 13)),
        cameras=int(random.choice([2, 3, 4, 6, 15])),
        noise=random.choice([0.3, 0.7, 1.0, 1.3, 1.6, 1.9]),
        dimensions=int(random.choice([16, 32, 64, 256])),
        junk=int(random.choice([0, 0, 15])),
        distractors=int(random.choice([0, 0, 40])),
    )
    _add_circumstances(run, random)
    run = Run(*(_arranged(side, random) for side in run.sides.values()))
    _restyle_features(run, random)
    metric = str(random.choice(["cosine", "cosine", "euclidean"]))
    ap = random.choice([naive.step_ap, naive.step_ap, naive.trapezoid_ap])
    has_cameras = random.random() < 0.85
    rule = {} if has_cameras else {"keep": lambda who, camera, ids, cameras: ids != -1}
    figures = run.naive(metric, of_list=lambda hits: naive.of_one_list(hits, ap=ap), **rule)
    options = {"claim": as_claim(figures, int(random.integers(1, 4)))}
    if ap is naive.trapezoid_ap and random.random() < 0.5:
        options["ap"] = "trapezoid"
    distances = run.distances(metric)
    _restyle_labels(run, random)
    run = run if has_cameras else run.without("camera", "image")
    arrays = {name: dict(side.columns) for name, side in run.sides.items()}
    if random.random() < 0.25:
        return arrays | (
            {"distances": distances} if random.random() < 0.5 else {"similarities": -distances}
        ), options
    features = {f"{name}_features": side.features for name, side in run.sides.items()}
    return arrays | features, options | ({"metric": metric} if random.random() < 0.7 else {})


def _add_circumstances(run, random):
    """Outfits and days that no rule uses, and ids that only one side has."""
    with_clothes, with_times, with_strangers = random.random(3) < 0.2
    outfits = random.standard_normal((3 * 122, run.query.features.shape[1]), np.float32)
    for name, side in run.sides.items():
        ids, rows = side.columns["id"], len(side.features)
        if with_clothes:
            side.columns["clothes"] = 3 * (ids + 1) + random.integers(3, size=rows)
            side.features += outfits[side.columns["clothes"]]
        if with_times:
            seconds = random.integers(365 * 86_400, size=rows).astype("timedelta64[s]")
            side.columns["time"] = (np.datetime64("2021-01-01T00:00:00") + seconds).astype(str)
        if with_strangers:
            setattr(run, name, side[ids % 8 != (3 if name == "query" else 5)])


def _arranged(side, random):
    """With some rows missing, and sorted by id, by camera or not at all."""
    rows = np.arange(len(side.features))
    side = side[(random.random(len(rows)) < random.choice([1, 1, 0.8])) | (rows < 5)]
    keys = [side.columns["id"], side.columns["camera"], random.random(len(side.features))]
    return side[np.argsort(keys[random.integers(3)], kind="stable")]


def _restyle_features(run, random):
    styles = [
        lambda rows: rows,
        lambda rows: rows / np.linalg.norm(rows, axis=1, keepdims=True),
        lambda rows: np.logaddexp(2 * rows, 0),
        lambda rows: rows + 3,
        lambda rows: rows.astype(np.float64) * 50,
    ]
    style = styles[random.integers(len(styles))]
    for side in run.sides.values():
        side.features = style(side.features)


def _restyle_labels(run, random):
    style = random.integers(5)
    if style == 1:
        run.with_names()
    for columns in (side.columns for side in run.sides.values()):
        ids = columns["id"]
        if style == 2:
            columns["camera"] = columns["camera"] - 1
        elif style == 3:
            columns["id"] = np.array([f"animal-{who}" if who > 0 else str(who) for who in ids])
            columns["camera"] = np.array([f"site {camera}" for camera in columns["camera"]])
        elif style == 4:
            columns["id"] = np.where(ids > 0, 7 * ids + 1000, ids)


def _places(random, seed):
    size, noise = int(random.choice([40, 120, 400])), random.choice([0.3, 0.7, 1.1, 1.4])
    gallery = np.arange(size)
    query = gallery[:: random.integers(1, 4)]
    descriptors = [seen_at(query, noise, 2 * seed + 1), seen_at(gallery, noise / 2, 2 * seed + 2)]
    if random.random() < 0.4:
        tolerance = int(random.choice([1, 2, 10]))
        labels, options = [{"frame": query}, {"frame": gallery}], {"tolerance": tolerance}
        matches = np.abs(query[:, None] - gallery) <= tolerance
    else:
        heading = np.cumsum(random.normal(0, random.choice([0.01, 0.3]), size))
        route = np.cumsum(random.uniform(6, 14) * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
        points = [
            route[rows] + random.normal((500_000, 4_000_000), 2, (len(rows), 2)) for rows in (query, gallery)
        ]
        labels, options = [{"easting": each[:, 0], "northing": each[:, 1]} for each in points], {}
        matches = np.linalg.norm(points[0][:, None] - points[1], axis=2) <= 25
    figures = recalls(ranked(*descriptors), matches)
    arrays = dict(
        zip(("query", "gallery", "query_features", "gallery_features"), labels + descriptors, strict=True)
    )
    return arrays, options | {"claim": as_claim(figures, names=figures)}
