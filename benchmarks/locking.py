"""The time of `verify` on twelve copies of a run, beside twelve separate audits.

python -m benchmarks.locking FOLDER
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COPIES = 12


def timed(title: str, commands: list[list[str]], folder: str) -> None:
    """CPU time includes that of child processes, and depends less on what else the machine does."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    for arguments in commands:
        command = [sys.executable, "-m", "reid_audit", *arguments]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    after, elapsed = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - start
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{title}: {elapsed:.2f} s, {cpu:.2f} s of CPU", flush=True)


def main(run: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        names = [f"seed{number}" for number in range(COPIES)]
        for name in names:
            shutil.copytree(run, Path(folder, name))
        timed("lock", [["lock", *names]], folder)
        timed(f"{COPIES} audits", [["run", name, "--format", "json"] for name in names], folder)
        timed("verify", [["verify"]], folder)
        timed("verify --receipts", [["verify", "--receipts"]], folder)


if __name__ == "__main__":
    main(sys.argv[1])
