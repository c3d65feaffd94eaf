"""What the input holds and the audit does not use."""

from dataclasses import dataclass

from reid_audit.errors import InputError


@dataclass(frozen=True)
class Unused:
    # As the report lists them: columns by their headers, arrays as "bundle.npz:key", and files.
    names: tuple[str, ...] = ()
    # The unused columns that both sides' tables hold.
    columns: tuple[str, ...] = ()
    # Files that may hold labels, and could not be read.
    unreadable: tuple[InputError, ...] = ()
    # Files or arrays that hold cameras, or mark the sides, and could not be matched to the rows.
    cameras: tuple[str, ...] = ()
    sides: tuple[str, ...] = ()
