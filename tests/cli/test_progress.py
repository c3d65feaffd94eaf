import io

import pytest
from experiments import make_run

from reid_audit.cli import progress_bars
from reid_audit.support.progress import display


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_a_claim_search_shows_the_audited_figure_on_a_terminal_only(stream, monkeypatch, capsys):
    errors, token = stream(), display.set(display.get())
    monkeypatch.setattr("sys.stderr", errors)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress_bars, "_QUIET_SECONDS", -1)
    run = make_run(noise=1.5)
    try:
        progress_bars.show_progress()
        run.audit(claim={"mAP": "12.34"})
    finally:
        display.reset(token)
    shown = f"Audited mAP {100 * run.naive()['mAP']:.1f}"
    assert (shown in errors.getvalue()) == (stream is Terminal)
    assert not capsys.readouterr().out
