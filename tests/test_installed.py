"""The package as others get it: built from the tracked files, installed elsewhere, run from a third place."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_holds_everything_that_demo_needs(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    source, site = tmp_path / "source", tmp_path / "site"
    tracked = [name for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0") if (ROOT / name).is_file()]
    for name in tracked:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, source)

    modules = {name for name in tracked if name.startswith("reid_audit/")}
    assert {name for name in modules if not (site / name).is_file()} == set()
    environment = os.environ | {"PYTHONPATH": str(site)}
    where = "import reid_audit_checks, reid_audit_samples, reid_audit_templates as t; print(t.__file__)"
    assert run(sys.executable, "-c", where, env=environment).startswith(str(site))
    assert "no-camera-rule" in run(sys.executable, "-m", "reid_audit", "demo", env=environment)
    assert "data:image/" in Path("reid-audit-report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("code", ["import reid_audit.cli", "from reid_audit import save"])
def test_starting_up_imports_no_heavy_library(code):
    loaded = set(run(sys.executable, "-c", f"{code}; import sys; print(*sys.modules)").split())
    assert not loaded & {
        "pandas",
        "scipy",
        "cv2",
        "PIL",
        "sklearn",
        "pydantic",
        "jinja2",
        "h5py",
        "distributed",
    }
