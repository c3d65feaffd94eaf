import compileall
import gc
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure(config):
    if "PYTEST_XDIST_WORKER" in os.environ:
        return
    # Many tests start a fresh interpreter. An installed package has its bytecode, and so should this one.
    for folder in ("reid_audit", "checks"):
        compileall.compile_dir(config.rootpath / folder, quiet=2)
    # Each worker has a core of its own, on which further BLAS threads would only spin.
    if getattr(config.option, "numprocesses", None):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    # Otherwise every garbage collection would go through all the collected tests.
    gc.freeze()


@pytest.fixture(scope="session")
def reference_data():
    """Real inputs with known answers. They may not be redistributed, so they live outside the project."""
    folder = Path(os.environ.get("REID_AUDIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the reference data is absent; set REID_AUDIT_DATA to its folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def old_python():
    """The path of a Python 3.6 or 3.7 with NumPy, as old toolboxes have."""
    if named := os.environ.get("REID_AUDIT_OLD_PYTHON"):
        return named
    for path in filter(None, map(shutil.which, ("python3.6", "python3.7"))):
        if subprocess.run([path, "-c", "import numpy"], capture_output=True).returncode == 0:
            return path
    pytest.skip("there is no Python 3.6 or 3.7 with NumPy; set REID_AUDIT_OLD_PYTHON to the path of one")


@pytest.fixture(autouse=True)
def private_cache_and_folder(tmp_path_factory, monkeypatch):
    """Keeps tests out of the user's cache, and their reports out of the checkout."""
    monkeypatch.setenv("REID_AUDIT_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.chdir(tempfile.mkdtemp(prefix="current", dir=tmp_path_factory.getbasetemp()))
