"""Run a user's script in a process of its own, and look at the processes that it starts."""

import ipaddress
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]

PRELUDE = f"""
import os, sys, time
sys.path.insert(0, {str(ROOT)!r})
from actors.cluster import connect, disconnect, guard, hold_cluster, ray

@ray.remote(num_cpus=0)
class Probe:
    def call(self, function):
        return function()

def in_worker(function):
    probe = Probe.remote()
    return ray.get(probe.call.remote(function))
"""


@contextmanager
def driver(home, code, first="", **variables):
    """Run a user's script on a machine where Ray has never run."""
    script = home / f"script{len(list(home.glob('script*')))}.py"
    script.write_text(first + PRELUDE + textwrap.dedent(code))
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A later `ray.init()` must not find this script's cluster. Ray's sockets need short paths.
    scratch = tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)
    environment = inherited | {"HOME": str(home), "RAY_TMPDIR": scratch.name} | variables
    with (
        scratch,
        subprocess.Popen(
            [sys.executable, script], cwd=home, env=environment, text=True, process_group=0, **pipes
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def output(home, code, **options):
    """What a script prints, given that it succeeds with nothing on standard error."""
    with driver(home, code, **options) as process:
        printed, errors = process.communicate(timeout=300)  # it may have to compile
    assert (process.returncode, errors) == (0, ""), errors
    return printed


def tree(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def survivors(processes, seconds):
    deadline = time.monotonic() + seconds
    while True:
        alive = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        if not alive or time.monotonic() > deadline:
            return alive
        time.sleep(0.05)


def hosts(processes):
    """Every address that the processes listen on or are connected to."""
    sockets = [each for process in processes for each in process.net_connections()]
    ends = {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
    return {ipaddress.ip_address(end.removeprefix("::ffff:")) for end in ends}
