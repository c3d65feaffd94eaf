"""Measurements kept between runs, in SQLite. If the cache cannot be used, the audit runs without it."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import PIL
from platformdirs import user_cache_path

from reid_audit.support.arrays import Array, Floats

# Raise this whenever a measurement or the record's layout changes.
VERSION = 1
MAX_RECORDS = 250_000
LOCK_SECONDS = 1.0
# SQLite limits the parameters of one statement.
KEYS_PER_QUERY = 900


def cache_key(file: str, status: os.stat_result) -> bytes | None:
    """Names one state of a file. None if the file is so new that another write could keep its timestamp."""
    tick = 0.02 if status.st_mtime_ns % 10**7 else 2.0
    if abs(time.time() - status.st_mtime) < tick:
        return None
    # The change time catches tools that restore the modification time.
    return _key(file, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def remembered(name: str, inputs: Sequence[Array], compute: Callable[[], Floats]) -> Floats:
    """What `compute` gave for equal inputs on an earlier run, or else what it gives now."""
    key = _key(name, *(hashlib.sha256(each.tobytes()).digest() for each in inputs))
    with closing(Cache()) as cache:
        for _, record in cache.read([key]):
            return np.frombuffer(record).copy()
        values = compute().astype(float)
        cache.write({key: values.tobytes()})
        return values


def _key(*state: object) -> bytes:
    return hashlib.blake2b(repr((VERSION, PIL.__version__, *state)).encode(), digest_size=16).digest()


class Cache:
    """Bytes by key. The oldest records make room for new ones."""

    def __init__(self) -> None:
        folder = os.environ.get("REID_AUDIT_CACHE") or user_cache_path("reid-audit", appauthor=False)
        self._file = Path(folder) / "images.sqlite"
        self._database: sqlite3.Connection | None = None
        with self._closing_on_failure():
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The records hold thumbnails of people. SQLite gives its journal the same permissions.
            with suppress(FileExistsError):
                self._file.touch(mode=0o600, exist_ok=False)
            self._database = sqlite3.connect(self._file, timeout=LOCK_SECONDS)
            self._database.executescript(
                "PRAGMA page_size = 16384; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS records (key BLOB UNIQUE, record BLOB)"
            )

    def read(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """The key and record of those keys that are stored."""
        with self._closing_on_failure():
            for start in range(0, len(keys), KEYS_PER_QUERY):
                if self._database is None:
                    return
                some = keys[start : start + KEYS_PER_QUERY]
                query = f"SELECT key, record FROM records WHERE key IN ({','.join('?' * len(some))})"
                yield from self._database.execute(query, some).fetchall()

    def write(self, records: dict[bytes, bytes]) -> None:
        if self._database is None:
            return
        with self._closing_on_failure(), self._database:
            self._database.executemany("REPLACE INTO records (key, record) VALUES (?, ?)", records.items())
            self._database.execute(
                "DELETE FROM records WHERE rowid <= (SELECT max(rowid) FROM records) - ?", [MAX_RECORDS]
            )

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, sqlite3.Error):
            self.close()
