"""The output on the samples, held to stored copies. Set UPDATE_SNAPSHOTS=1 to write them again."""

import json
import os

import pytest
from checkout import FIXTURES, SAMPLES
from experiments import cli

COMMANDS = {
    "run-clean": ["run", "clean", "--no-html"],
    "run-flawed": ["run", "flawed", "--no-html"],
    "run-places": ["run", "places", "--no-html"],
    "compare": ["compare", "clean", "flawed"],
}


def printed(name, *options):
    done = cli(*COMMANDS[name], *options, cwd=SAMPLES, env=os.environ | {"COLUMNS": "100"})
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def stored(file_name, text):
    path = FIXTURES / "snapshots" / file_name
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text, encoding="utf-8")
    return path.read_text(encoding="utf-8")


def leaves(value, path=""):
    if isinstance(value, dict | list) and value:
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, f"{path}/{key}")
    else:
        yield path, value if isinstance(value, float) else json.dumps(value)


@pytest.mark.parametrize("name", COMMANDS)
def test_terminal_output(name):
    text = printed(name)
    assert text == stored(f"{name}.txt", text)


@pytest.mark.parametrize("name", COMMANDS)
def test_json_output(name):
    document = json.loads(printed(name, "--format", "json"), parse_float=lambda text: round(float(text), 6))
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
    expected = json.loads(stored(f"{name}.json", "{\n" + ",\n".join(lines) + "\n}\n"))
    assert dict(leaves(document)) == pytest.approx(dict(leaves(expected)), abs=2e-5)
