"""The HTML report: one offline file. It reads and prints without its script, which adds the explorer."""

import base64
import hashlib
from collections.abc import Iterator
from functools import cache
from html import escape
from importlib.resources import files
from itertools import chain
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from reid_audit.model.finding import Row
from reid_audit.report.illustrations import Illustrations, RankedLists, Results, View
from reid_audit.report.rendering import charts, ground_map, plain_text
from reid_audit.report.rendering.exhibits import exhibits
from reid_audit.report.rendering.heat_map import heat_map
from reid_audit.report.rendering.page_data import page_data
from reid_audit.report.rendering.protocol_sentence import protocol_sentence, why_withheld
from reid_audit.report.rendering.tiles import MOST_THUMBNAILS, Tiles
from reid_audit.report.values import Outcome
from reid_audit.support import wording
from reid_audit.support.arrays import Ints

# The size of a page without thumbnails, and of its styles, its script and its ten worst queries.
MOST_BYTES, _OTHER_BYTES = 8_000_000, 300_000
# Of this many of the worst queries, the lists get thumbnails.
_LISTS_WITH_THUMBNAILS = 20


def render_html(report: Outcome, thumbnails: bool = False, folder: Path | None = None) -> str:
    """`folder` is where the page will lie. With it, the page shows the pictures from the user's disk."""
    page = _Page(report, folder)
    body = page.body()
    room = MOST_BYTES - _OTHER_BYTES - len(body.encode())
    if thumbnails:
        # Drawing the page has told which images it shows. Those that show at once come first.
        drawn = page.tiles.drawn
        visible = [row for row in drawn if drawn[row]]
        page.tiles.embed(chain(visible, _in_worst_lists(page.shown.lists), drawn, page.in_findings()))
        body = page.body()
    data, kept = page_data(page.shown.lists, page.views, page.exhibits, page.tiles, room)
    style, script = _source("page.css", "charts.css", "explorer.css"), _source("report.js")
    return template("report.html.jinja").render(
        report=report,
        tiles=page.tiles,
        most_thumbnails=MOST_THUMBNAILS,
        body=Markup(body),
        explorer=Markup(page.explorer(kept)),
        data=Markup(data),
        style=Markup(style),
        script=Markup(script),
        policy=_policy(style, script, page.tiles.are_linked),
        sections=page.sections,
    )


class _Page:
    """What the templates draw from. It notes the views that they link to, since the script needs those."""

    def __init__(self, report: Outcome, folder: Path | None) -> None:
        self.report = report
        self.shown = report.illustrate() if report.illustrate else Illustrations()
        self.tiles = Tiles(self.shown.images, folder)
        self.exhibits = exhibits(report)
        self.views: dict[str, View] = {}
        # Anchors and titles, for the contents.
        self.sections: dict[str, str] = {}
        self._known_views = dict(self.shown.views)
        for each in self.exhibits:
            if each.items and self.shown.lists is not None:
                rows, is_indirect = each.query_rows(self.shown.lists)
                title = f"{'Lists that hold images from' if is_indirect else 'Named by'} {each.check_id}"
                self._known_views[each.key] = View(title, rows)

    def body(self) -> str:
        """All that stands above the explorer's own controls."""
        report = self.report
        return template("body.html.jinja").render(
            page=self,
            report=report,
            shown=self.shown,
            heat=heat_map(report.breakdowns.get("camera-pairs", [])),
            sentence=protocol_sentence(report),
            withheld=why_withheld(report),
        )

    def explorer(self, kept: int) -> str:
        return template("explorer.html.jinja").render(page=self, report=self.report, kept=kept)

    def section(self, anchor: str, title: str) -> str:
        self.sections[anchor] = title
        return anchor

    def view(self, key: str) -> View | None:
        """None if there is nothing to link to."""
        view = self._known_views.get(key)
        if view is None or not len(view.rows) or self.shown.lists is None:
            return None
        return self.views.setdefault(key, view)

    def add_view(self, key: str, title: str, rows: Ints) -> str:
        self.views[key] = View(title, rows)
        return key

    def results(self, results: Results, query: int) -> list[tuple[int, int, str]]:
        """The gallery row, the rank and the gap of each of one query's results."""
        assert self.shown.lists is not None
        own = slice(*np.searchsorted(results.query, [query, query + 1]))
        gaps = [self.shown.lists.gaps[code] for code in results.gap[own]]
        return list(zip(results.gallery[own].tolist(), results.rank[own].tolist(), gaps, strict=True))

    def in_findings(self) -> Iterator[Row]:
        sizes = {side: len(images.names) for side, images in self.shown.images.items()}
        rows = (row for each in self.exhibits if not each.is_routine for item in each.items for row in item)
        return ((side, row) for side, row in rows if 0 <= row < sizes.get(side, 0))


def _in_worst_lists(lists: RankedLists | None) -> Iterator[Row]:
    if lists is None:
        return
    for at, row in enumerate(lists.rows[:_LISTS_WITH_THUMBNAILS].tolist()):
        yield "query", row
        top, matches = (each.gallery[each.query == at].tolist() for each in (lists.top, lists.matches))
        yield from (("gallery", each) for each in top + matches[:1])


def framed(page: str) -> str:
    """For a notebook. The frame keeps the page's styles and script apart from the notebook's."""
    style = "width:100%;height:48rem;border:1px solid #8884;border-radius:8px;resize:vertical"
    attributes = f'title="reid-audit report" sandbox="allow-scripts" style="{style}"'
    return f'<iframe {attributes} srcdoc="{escape(page)}"></iframe>'


def _source(*names: str) -> str:
    return "".join(files("reid_audit_templates").joinpath(name).read_text(encoding="utf-8") for name in names)


def _policy(style: str, script: str, links_pictures: bool) -> str:
    """Linked pictures are files, or lie beside the page on a server. Nothing else may load or run."""
    pictures = "data: file: 'self'" if links_pictures else "data:"
    return (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src {pictures}; "
        "base-uri 'none'; form-action 'none'"
    )


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def template(name: str) -> Template:
    return _environment().get_template(name)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("reid_audit_templates", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else plain_text.printable(value),
    )
    environment.filters |= {"percent": wording.percent, "points": wording.points, "grouped": "{:,}".format}
    environment.globals |= {
        "text": plain_text,
        "wording": wording,
        "charts": charts,
        "ground_map": ground_map,
    }
    return environment
