"""Counting shard by shard, here and on a real Dask cluster on loopback."""

import json
import socket
import subprocess
import sys

import numpy as np
import pytest
from experiments import as_claim, cli, make_run

import reid_audit
from reid_audit.model import experiment
from reid_audit.scoring import features, shards


def awkward_run():
    """With junk, broken rows, and copies of matches under other ids at the far end of the gallery."""
    run = make_run(1, dimensions=131, noise=2, junk=15, distractors=20)
    twins = run.gallery[35::4]
    twins.columns["id"] = twins.columns["id"] + 100
    run.gallery += twins
    run.gallery.features[50], run.query.features[3] = np.nan, 0
    return run


@pytest.mark.parametrize("rows", [7, 64, 1000])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"metric": "euclidean"},
        {"camera_rule": "whole-camera", "distractors": "drop"},
        {"protocol": "wildlife"},
    ],
)
def test_shards_of_any_size_give_the_whole_gallerys_figures(rows, settings, monkeypatch):
    monkeypatch.setattr(features, "SMALL_PRODUCT", 0)
    whole = awkward_run().audit(**settings)
    monkeypatch.setattr(shards, "SHARD_ROWS", rows)
    monkeypatch.setattr(shards, "PAIR_COST", 0)
    for module in (features, experiment):
        monkeypatch.setattr(module, "HELD_BYTES", 0)
    sharded = awkward_run().audit(**settings)
    assert sharded.audited.metrics == pytest.approx(whole.audited.metrics, abs=1e-9)
    assert sharded.breakdowns["camera-pairs"] == whole.breakdowns["camera-pairs"]
    assert sharded.check("ties").findings[0].details == whole.check("ties").findings[0].details


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def dask_cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    folder, port = tmp_path_factory.mktemp("dask"), free_port()
    address = f"tcp://127.0.0.1:{port}"

    def start(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", str(port))]
    processes += [start("worker", address, "--nthreads", "1", "--no-nanny", "--name", name) for name in "ab"]
    try:
        with distributed.Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield address, client, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_report_and_its_workers_read_the_file(dask_cluster, tmp_path):
    address, client, _ = dask_cluster
    run = make_run(junk=10)
    folder, claim = run.write(tmp_path / "run"), as_claim(run.naive("dot"))

    def watch():
        opened = sys.opened_files = []
        sys.addaudithook(
            lambda event, arguments: opened.append(str(arguments[0])) if event == "open" else None
        )

    client.run(watch)
    assert (
        reid_audit.audit(folder, claim=claim, scheduler=address).to_dict()
        == reid_audit.audit(folder, claim=claim).to_dict()
    )
    for opened in client.run(lambda: sys.opened_files).values():
        assert str(folder / "gallery_features.npy") in opened


def test_repaired_features_are_sent_to_the_workers(dask_cluster, tmp_path):
    run = make_run()
    run.gallery.features = np.concatenate([run.gallery.features[gpu::4] for gpu in range(4)])
    report = reid_audit.audit(run.write(tmp_path / "run"), scheduler=dask_cluster[0])
    assert report.audited.metrics == pytest.approx(make_run().naive())


def test_a_worker_killed_in_the_middle_of_a_shard(dask_cluster, tmp_path):
    address, client, victim = dask_cluster

    def die_when_counting(dask_worker):
        import os

        from reid_audit.scoring import shards

        if dask_worker.name == "a":
            shards.count_ranks = lambda *arguments: os.kill(os.getpid(), 9)

    client.run(die_when_counting)
    run = make_run(junk=10)
    done = cli("run", run.write(tmp_path / "run"), "--scheduler", address, "--format", "json")
    assert (done.returncode, victim.poll()) == (0, -9)
    assert json.loads(done.stdout)["audited"]["metrics"] == pytest.approx(run.naive())


def test_an_unreachable_scheduler(tmp_path):
    pytest.importorskip("distributed", reason="the cluster extra is not installed")
    done = cli("run", make_run().write(tmp_path / "run"), "--scheduler", f"tcp://127.0.0.1:{free_port()}")
    assert (done.returncode, "no Dask scheduler answers" in done.stderr, "Traceback" in done.stderr) == (
        2,
        True,
        False,
    )
