"""What `audit` returns: the outcome, which can also show itself as a page."""

import os
from pathlib import Path

from reid_audit.report.values import Outcome


class Report(Outcome):
    def __repr__(self) -> str:
        return f"<Report {'pass' if self.passed else 'fail'}: {self.headline!r}>"

    def to_html(self, thumbnails: bool = False, folder: str | os.PathLike[str] | None = None) -> str:
        """The HTML report. It holds people's pictures only with `thumbnails`.

        Given the `folder` that it will be saved in, it shows the pictures from the disk, by relative paths.
        """
        from reid_audit.report.rendering.html import render_html

        return render_html(self, thumbnails, None if folder is None else Path(folder))

    def _repr_html_(self) -> str:
        from reid_audit.report.rendering.html import framed

        return framed(self.to_html())
