"""Counts gallery shards on a Dask `distributed` cluster."""

import logging
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.arrays import read_arrays
from reid_audit.model.experiment import Side
from reid_audit.scoring.counting import RankCounts
from reid_audit.scoring.shards import ReadRows, ShardJob, cluster, count_shard
from reid_audit.support.arrays import Array

_CONNECT_SECONDS = 4
# Long enough for a killed worker to be restarted.
_SECONDS_WITHOUT_WORKERS = 20
_SAME_INSTALL = "Install the same version of reid-audit, with its cluster extra, on every worker."


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this, features are scored by the scheduler's workers. With no address it does nothing."""
    if address is None:
        yield
        return
    if find_spec("distributed") is None:
        raise InputError(
            "--scheduler",
            "it needs Dask, which is not installed",
            'Install reid-audit with its extra, as in pip install ".[cluster]".',
        )
    from distributed import Client

    # Dask logs a traceback for each failure that is reported below in one line.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as problem:
        remedy = "Start one with `dask scheduler`, and give its address, as in tcp://HOST:8786."
        raise InputError(address, "no Dask scheduler answers there", remedy) from problem
    token = cluster.set(_DaskCluster(client, address))
    try:
        yield
    finally:
        cluster.reset(token)
        client.close(timeout=_CONNECT_SECONDS)


@dataclass(frozen=True, eq=False)
class _RowsOfFile:
    """Read by the worker, so that the gallery never passes through the scheduler."""

    path: Path
    key: str
    rows: slice
    # A few of those rows, to show that the worker's file is the same.
    sample: Array

    def __call__(self) -> Array:
        remedy = "Put the experiment where every worker sees it at the same path."
        try:
            rows = read_arrays(self.path)[self.key][self.rows]
        except (InputError, KeyError) as problem:
            raise InputError(self.path, "a worker cannot read it", remedy) from problem
        if _sample(rows).tobytes() != self.sample.tobytes():
            raise InputError(self.path, "a worker finds other features in it", remedy)
        return rows


class _DaskCluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    @property
    def least_shards(self) -> int:
        """Several each, so that losing a worker loses little."""
        return 4 * max(len(self._client.nthreads()), 1)

    def reader(self, gallery: Side) -> Callable[[slice], ReadRows]:
        """Features that were repaired, cut from a larger array or passed in memory have to be sent."""
        stored = gallery.stored
        for path, key in ((gallery.feature_source, ""), gallery.feature_source.rpartition(":")[::2]):
            with suppress(InputError, KeyError):
                if _same(read_arrays(Path(path))[key], stored):
                    file = partial(_RowsOfFile, Path(path).resolve(), key)
                    return lambda rows: file(rows, _sample(stored[rows]))
        return lambda rows: partial(np.asarray, np.asarray(stored[rows]))

    def run(self, jobs: Iterable[ShardJob]) -> Iterator[list[RankCounts]]:
        from distributed import KilledWorker

        waiting, running, in_flight = iter(jobs), set[Any](), self.least_shards
        try:
            while True:
                with warnings.catch_warnings():
                    # Each job carries the queries, which Dask thinks too large to send this way.
                    warnings.simplefilter("ignore", UserWarning)
                    # As a partial, since Dask would take a dataclass argument apart.
                    running |= {
                        self._client.submit(partial(count_shard, job), pure=False)
                        for job in islice(waiting, in_flight - len(running))
                    }
                if not running:
                    return
                for future in self._finished(running):
                    running.remove(future)
                    yield future.result()
        except (ImportError, AttributeError, KilledWorker) as problem:
            cause = f"its workers could not count a shard ({type(problem).__name__}: {problem})"
            raise InputError(self._address, cause, f"{_SAME_INSTALL} Give each at least 2 GB.") from problem
        except (OSError, CancelledError) as problem:
            raise InputError(
                self._address, "the connection to the scheduler was lost", "Restart it, and run again."
            ) from problem

    def _finished(self, running: set[Any]) -> list[Any]:
        """Dask would wait for ever on a cluster that has no workers."""
        last_seen = last_asked = time.monotonic()
        while not (finished := [future for future in running if future.done()]):
            time.sleep(0.02)
            if (now := time.monotonic()) - last_asked > 1:
                last_asked, last_seen = now, now if self._client.nthreads() else last_seen
            if now - last_seen > _SECONDS_WITHOUT_WORKERS:
                cause = f"it has had no workers for {_SECONDS_WITHOUT_WORKERS} s"
                raise InputError(self._address, cause, f"Start some with `dask worker {self._address}`.")
        return finished


def _sample(rows: Array) -> Array:
    return np.ascontiguousarray(rows[:: len(rows) // 8 + 1])


def _same(one: Array, other: Array) -> bool:
    step = (1 << 22) // other.shape[1] + 1
    parts = (slice(start, start + step) for start in range(0, len(other), step))
    return (one.shape, one.dtype) == (other.shape, other.dtype) and all(
        one[part].tobytes() == other[part].tobytes() for part in parts
    )
