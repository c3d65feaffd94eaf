"""Tells the user's own files from those of Python and its libraries."""

import os

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_in_package(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def is_installed(path: str) -> bool:
    return is_in_package(path) or path.startswith(_STANDARD_LIBRARY)
