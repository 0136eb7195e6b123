"""Any number of workers, a cluster, a lost worker and an interruption all give one result."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from samples import quick_compare, responses_from
from serving import EXAMPLES, until

import wuglab
from wuglab import InputError
from wuglab.fitting import workers

MODELS = ["exemplar", "prototype", f"{EXAMPLES / 'drifting.py'}:Drifting"]
recover = partial(
    wuglab.recover, "test-item-order", MODELS, participants=2, repeats=4, progress=False
)
optimize = partial(
    wuglab.optimize, "test-item-order", "steer", "prototype", target=1, designs=100, progress=False
)


def same(first, second):
    assert first.tables.keys() == second.tables.keys()
    for name in first.tables:
        pd.testing.assert_frame_equal(first.tables[name], second.tables[name], check_exact=True)


def test_a_cluster_that_loses_a_worker_gives_the_local_result():
    rows, where = (
        responses_from(wuglab.Prototype(lapse=0.1), 6),
        {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
    )
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, worker_dashboard_address="127.0.0.1:0", **where
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        pids, address = client.run(os.getpid), cluster.scheduler_address
        running = thread.submit(recover, scheduler=address)
        victim = next(iter(pids))
        until(lambda: client.processing().get(victim), 60)
        time.sleep(0.2)
        assert not running.done()
        os.kill(pids[victim], signal.SIGKILL)
        same(running.result(), recover(workers=1))
        assert pids[victim] not in client.run(os.getpid).values()
        there, here = optimize(scheduler=client), optimize(workers=1)
        assert there.study.keys == here.study.keys
        same(there.report, here.report)
        there = quick_compare(rows, "prototype", workers=None, scheduler=client)
        assert there.parameters.equals(quick_compare(rows, "prototype").parameters)


def test_an_unreachable_scheduler_is_an_error(monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            optimize(scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.parametrize("name", ["recover", "optimize", "compare"])
def test_an_interrupted_job_does_only_what_was_left(monkeypatch, cache_folder, name):
    rows = responses_from(wuglab.Prototype(lapse=0.1), 6)
    small = partial(wuglab.recover, "test-item-order", MODELS[:2], participants=2, repeats=3)
    job = {
        "recover": lambda **more: small(**more).tables["recovered-parameters"],
        "optimize": lambda **more: optimize(**more).gain,
        "compare": lambda **more: quick_compare(rows, ["prototype", "static"], **more).parameters,
    }[name]
    kept, keep, stop_at = [], workers.keep, [None]

    def counting(entry, packed):
        if len(kept) == stop_at[0]:
            raise KeyboardInterrupt
        kept.append(entry)
        keep(entry, packed)

    monkeypatch.setattr(workers, "keep", counting)
    whole, jobs = job(workers=1), len(kept)
    kept.clear()
    stop_at[0] = jobs // 2
    with pytest.raises(KeyboardInterrupt):
        job(workers=1)
    stop_at[0] = None
    other = job(workers=1, seed=1)
    del kept[jobs // 2 :]
    assert not other.equals(whole)
    assert job(workers=1).equals(whole)
    assert len(kept) == len(set(kept)) == jobs
    assert list((cache_folder / "jobs").iterdir()) == []
