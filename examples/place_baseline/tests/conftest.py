"""Borrows the fixtures of the project's own tests."""

import runpy
from pathlib import Path

_shared = runpy.run_path(str(Path(__file__).parents[3] / "tests" / "conftest.py"))
reference_data, private_cache_and_folder = _shared["reference_data"], _shared["private_cache_and_folder"]
