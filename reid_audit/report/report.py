"""What `audit` returns: the outcome, which can also show itself as a page."""

from reid_audit.report.values import Outcome


class Report(Outcome):
    def __repr__(self) -> str:
        return f"<Report {'pass' if self.passed else 'fail'}: {self.headline!r}>"

    def to_html(self, thumbnails: bool = False) -> str:
        """The HTML report. It holds people's pictures only with `thumbnails`."""
        from reid_audit.report.rendering.html import render_html

        return render_html(self, thumbnails)

    def _repr_html_(self) -> str:
        from reid_audit.report.rendering.html import framed

        return framed(self.to_html())
