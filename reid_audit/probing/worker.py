"""The child process. It writes a line of JSON per step to a file, which prints cannot disturb."""

import json
import os
import sys

from reid_audit.errors import InputError
from reid_audit.probing.calling import Record, observe
from reid_audit.probing.loading import load


def main(file: str, name: str, results: str) -> None:
    def write(record: Record) -> None:
        with open(results, "a", encoding="utf-8") as lines:
            lines.write(json.dumps(record) + "\n")

    remarks: list[str] = []
    try:
        for record in observe(load(file, name, remarks), f"{file}:{name}"):
            write(record | {"remarks": remarks})
    except InputError as problem:
        write({"refusal": [problem.source, problem.cause, problem.remedy]})
    # Threads and exit handlers of the user's code must not keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
