"""`init`."""

from reid_audit.cli.options import ExperimentPath
from reid_audit.errors import InputError

_FURTHER_SETTINGS = """
# [columns]
# id = "individual"         # your header for a part
# day-first = true          # for dates such as 03-07-2014

# [protocol]
# preset = "torchreid"      # declares the protocol; a claim that departs from it is then an error

# [thresholds]
# sharpness = 100

# [[waivers]]
# check = "ties"
# reason = "64-bit hash codes tie by design"
"""


def init(experiment: ExperimentPath) -> None:
    """Write reid-audit.toml with the files that were found."""
    from reid_audit.api import open_experiment
    from reid_audit.files import write_text
    from reid_audit.reading.config import CONFIG_FILE
    from reid_audit.rendering.plain_text import printable
    from reid_audit.toml_text import toml_text

    target = (experiment if experiment.is_dir() else experiment.parent) / CONFIG_FILE
    if target.exists():
        raise InputError(target, "it exists, and init never overwrites", "Edit it, or delete it first.")
    opened = open_experiment(experiment)
    paths = {
        key: int(name) if key == "num-query" and name.isdecimal() else name
        for key, name in opened.loaded.paths.items()
    }
    text = toml_text({"paths": paths})
    write_text(target, text + _FURTHER_SETTINGS)
    print("\n".join(map(printable, [*text.splitlines(), "", f"Wrote {target}."])))
    if opened.config.path:
        print(
            printable(
                f"It takes the place of {opened.config.path} for this experiment; "
                "copy over the settings that you need."
            )
        )
