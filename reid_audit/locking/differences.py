"""How a result differs from its entry in the lock, with the old value and the new."""

from collections.abc import Iterator, Mapping

from reid_audit.locking.lock_file import LockedRun, as_locked
from reid_audit.model.protocol import Protocol
from reid_audit.model.signature import parse_signature
from reid_audit.support.wording import listing


def changed_setup(locked: LockedRun, signature: str, trials: int) -> Iterator[str]:
    """Signatures are compared by what they mean, since another release may spell them otherwise."""
    old, new = (
        {"trials": str(locked.trials)} | _meaning(locked.signature, locked.path),
        _meaning(signature, ""),
    )
    new["trials"] = str(trials)
    for name, value in old.items():
        if value != new[name]:
            yield f"{name} was {value}, and is now {new[name]}."


def _meaning(signature: str, source: str) -> dict[str, str]:
    settings, split = parse_signature(signature, source)
    return Protocol(**settings).settings() | {"split": split or "none"}


def changed_figures(
    locked: LockedRun, metrics: Mapping[str, float], rounding: Mapping[str, float] = {}
) -> Iterator[str]:
    for name, old in locked.metrics.items():
        if name not in metrics:
            yield f"{name} was {old:.4f}, and is no longer measured."
        # The lock's last digit is rounded.
        elif abs(100 * metrics[name] - old) > 100 * rounding.get(name, 0) + 0.51e-4:
            new = as_locked(metrics[name])
            yield f"{name} was {old:.4f}, and is now {new:.4f} ({new - old:+.4f})."


def changed_inputs(locked: LockedRun, inputs: Mapping[str, str]) -> str:
    """Their names, as a listing. Blank if none changed."""
    names = [name for name in {**locked.inputs, **inputs} if locked.inputs.get(name) != inputs.get(name)]
    return listing(name.removeprefix(f"{locked.path}/") for name in names)
