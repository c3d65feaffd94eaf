"""Where the tests find the checkout's files, wherever they are run from."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS, SAMPLES, FIXTURES = ROOT / "docs", ROOT / "sample_data", ROOT / "tests" / "fixtures"
