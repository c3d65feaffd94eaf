"""What the page's script reads: the ranked lists, the views, and the images that they name, as JSON.

It is laid out by column, which keeps it small. templates/report.js is its only reader.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reid_audit.model.experiment import SIDES, SideName
from reid_audit.report.illustrations import RankedLists, Results, View
from reid_audit.report.rendering.exhibits import Exhibit
from reid_audit.report.rendering.plain_text import printable
from reid_audit.report.rendering.tiles import Tiles, split_path, url_part
from reid_audit.support.arrays import Floats, Ints

_FEWEST_QUERIES = 100


def page_data(
    lists: RankedLists | None, views: Mapping[str, View], exhibits: Sequence[Exhibit], tiles: Tiles, room: int
) -> tuple[str, int]:
    """Text that is safe inside a script element, and how many queries it holds.

    To fit in `room` bytes, thumbnails aside, it keeps only the worst queries.
    """
    kept = 0 if lists is None else len(lists.rows)
    thumbnails = sum(map(len, tiles.embedded.values()))
    while True:
        text = json.dumps(_document(lists, kept, views, exhibits, tiles), separators=(",", ":"))
        # JSON has "<" only within strings. Without it, nothing can close the element or open a comment.
        text = text.replace("<", "\\u003c")
        if len(text) - thumbnails <= room or kept <= _FEWEST_QUERIES:
            return text, kept
        kept = max(int(0.85 * kept * room / (len(text) - thumbnails)), _FEWEST_QUERIES)


def _document(
    lists: RankedLists | None, kept: int, views: Mapping[str, View], exhibits: Sequence[Exhibit], tiles: Tiles
) -> dict[str, Any]:
    named = [row for exhibit in exhibits for item in exhibit.items for row in item]
    # Results show how far in time they are from their query, so only these need their own time.
    timed = {side: [row for each, row in named if each == side] for side in SIDES}
    listed: dict[SideName, list[Ints]] = {"query": [], "gallery": []}
    document: dict[str, Any] = {"findings": {each.key: _exhibit(each) for each in exhibits if each.items}}
    if lists is not None:
        timed["query"] += lists.rows[:kept].tolist()
        listed["gallery"] += [each.gallery[each.query < kept] for each in (lists.top, lists.matches)]
        position = np.full(len(tiles.images["query"].names), -1)
        position[lists.rows[:kept]] = np.arange(kept)
        document["views"] = {key: _view(view, position) for key, view in views.items()}
        document["lists"] = {
            "rows": lists.rows[:kept].tolist(),
            "ap": _per_mille(lists.ap[:kept]),
            "firstRank": lists.first_rank[:kept].tolist(),
            "matchCount": lists.match_count[:kept].tolist(),
            "top": _results(lists.top, kept),
            "matches": _results(lists.matches, kept),
            "gaps": list(lists.gaps),
        }
    document["images"] = {side: _images(tiles, side, timed[side], listed[side]) for side in tiles.images}
    return document


def _exhibit(exhibit: Exhibit) -> dict[str, Any]:
    """A gallery row is written as it is, and query row r as -1 - r."""
    items = [[int(row if side == "gallery" else -1 - row) for side, row in item] for item in exhibit.items]
    return {"items": items, "values": list(map(printable, exhibit.values))}


def _view(view: View, position: Ints) -> dict[str, Any]:
    """Its queries as positions in the lists, worst first."""
    places = position[view.rows.clip(0, len(position) - 1)]
    held = np.flatnonzero((places >= 0) & (view.rows < len(position)))
    held = held[np.lexsort([places[held]] if view.ap is None else [places[held], view.ap[held]])]
    found = {"title": printable(view.title), "queries": places[held].tolist(), "total": len(view.rows)}
    return (
        found
        if view.ap is None
        else found | {"ap": _per_mille(view.ap[held]), "camera": printable(view.camera)}
    )


def _per_mille(fractions: Floats) -> list[int]:
    rounded: list[int] = np.rint(1000 * fractions).astype(np.int64).tolist()
    return rounded


def _results(results: Results, kept: int) -> dict[str, Any]:
    starts = np.searchsorted(results.query, np.arange(kept + 1))
    rank, gap = results.rank[: starts[-1]], results.gap[: starts[-1]]
    counts_up = np.array_equal(rank, np.arange(len(rank)) - starts[results.query[: len(rank)]] + 1)
    return {
        "starts": starts.tolist(),
        "rows": results.gallery[: starts[-1]].tolist(),
        "ranks": None if counts_up else rank.tolist(),
        "gaps": gap.tolist() if gap.any() else None,
    }


def _images(tiles: Tiles, side: SideName, timed: Sequence[int], listed: Sequence[Ints]) -> dict[str, Any]:
    images = tiles.images[side]
    rows = np.unique(np.concatenate([np.array(timed, np.int64), *listed]))
    rows = rows[(rows >= 0) & (rows < len(images.names))]
    paths = [split_path(path) for path in images.names[rows].tolist()]
    names, folders = [name for _, name in paths], _coded([folder for folder, _ in paths])
    links = [tiles.link_to(side, folder) for folder in folders["values"]]
    odd_names = {}
    if printable(whole := "".join(names)) != whole:
        # These are shown with their control characters spelled out, but the link needs the true name.
        odd_names = {at: url_part(name) for at, name in enumerate(names) if printable(name) != name}
        names = list(map(printable, names))
    ending = next((each for each in (".jpg", ".png") if all(name.endswith(each) for name in names)), "")
    labels = {name: _coded(cells[rows].tolist()) for name, cells in images.labels.items()}
    return {
        # Each row as its distance from the one before, which is mostly 1.
        "steps": np.diff(rows, prepend=0).tolist(),
        "names": [name.removesuffix(ending) for name in names],
        "ending": ending,
        "oddNames": odd_names,
        "folders": folders | {"values": links} if any(links) else None,
        "labels": {
            name: each | {"values": list(map(printable, each["values"]))} for name, each in labels.items()
        },
        "times": {
            row: printable(tiles.time_at(side, row))
            for row in timed
            if 0 <= row < len(images.times) and images.times[row]
        },
        "pictures": {row: picture for (each, row), picture in tiles.embedded.items() if each == side},
    }


def _coded(cells: Sequence[str]) -> dict[str, Any]:
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return {"values": list(codes), "codes": [codes[cell] for cell in cells] if len(codes) > 1 else None}
