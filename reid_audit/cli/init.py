"""`init`."""

import os

from reid_audit.cli.options import ExperimentPath
from reid_audit.errors import InputError

_HINTS = """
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
    import tomli_w

    from reid_audit.reading.config import CONFIG_FILE
    from reid_audit.reading.opening import open_experiment
    from reid_audit.report.rendering.plain_text import printable
    from reid_audit.support.files import write_text
    from reid_audit.support.wording import listing

    is_folder = os.path.isdir(experiment)
    target = (experiment if is_folder else experiment.parent) / CONFIG_FILE
    if os.path.lexists(target):
        raise InputError(target, "it exists, and init never overwrites", "Edit it, or delete it first.")
    opened = open_experiment(experiment)
    paths: dict[str, object] = {
        key: int(name) if key == "num-query" and name.isdecimal() else name
        for key, name in opened.loaded.paths.items()
    }
    if bundle := opened.config.paths.get("bundle") if is_folder else experiment.name:
        paths = {"bundle": bundle} | paths
    text = tomli_w.dumps({"paths": paths})
    write_text(target, text + _HINTS)
    above = f" It adds to {listing(list(map(str, opened.config.files)))}." if opened.config.files else ""
    print("\n".join(map(printable, [*text.splitlines(), "", f"Wrote {target}.{above}"])))
