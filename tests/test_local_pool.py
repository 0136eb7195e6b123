"""Workers start early, and outlive nobody."""

import subprocess
import sys

import psutil
import pytest
from serving import until

from wuglab.fitting.local_pool import local_pool, starts_workers

PARENT = """
import sys, time
from wuglab.fitting.local_pool import local_pool

def spin():
    print("ready", flush=True)
    while True:
        pass

with local_pool(2) as pool:
    if sys.argv[1] == "busy":
        pool.submit(spin)
    else:
        if sys.argv[1] == "idle":
            pool.submit(int).result()
        print("ready", flush=True)
    time.sleep(120)
"""


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("state", ["starting", "idle", "busy"])
def test_workers_end_when_their_parent_is_killed(state):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", PARENT, state], **pipes) as parent:
        ready = parent.stdout.readline()
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()  # and not yet waited for, so that its id is still taken
        try:
            assert (ready.strip(), len(children) >= 2) == (b"ready", True)
            until(lambda: not any(map(alive, children)), 10)
        finally:
            for child in filter(alive, children):
                child.kill()


def test_a_command_finds_its_workers_started_and_leaves_none():
    @starts_workers
    def command(*, workers):
        before = set(psutil.Process().children())
        with local_pool(workers):
            assert set(psutil.Process().children()) == before
        return [each for each in before - others if "Loky" in " ".join(each.cmdline())]

    others = set(psutil.Process().children())
    started = command(workers=2)
    assert len(started) == 2
    assert not any(map(alive, started))
