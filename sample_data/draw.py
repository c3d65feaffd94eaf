"""Draws the sample experiments again: `python sample_data/draw.py`."""

from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    # This folder is installed under another name, which type checkers cannot follow.
    import_module("reid_audit_samples.experiments").draw_all(Path(__file__).parent)
