"""Whatever hangs on Ray is named, whatever is only slow is waited for, and Ctrl-C is heard."""

import os
import signal
import time
from contextlib import closing

import psutil
import pytest

from actors import cluster
from actors.tasks import spread
from domains.simulator import Transition
from domains.table import ENDED
from economy.runtime import ProcessLostError
from ehq_market import Domain, EhqError, Extensions, Trader, run
from ehq_market.config.settings import Settings
from ehq_market.running.market_setup import MarketSetup
from tests.processes import driver, output, survivors, tree

TIMEOUT = 1.5


@pytest.fixture(scope="module", autouse=True)
def private_cluster():
    yield
    cluster.disconnect()


def economy(folder, pauses=(), runtime="ray"):
    """Two actors, on a task of one step, with two copies of its simulator.

    While `folder` has a file named "slow", the world's next steps take `pauses` seconds.
    """
    pauses, driver = list(pauses), os.getpid()

    def note(event):
        with (folder / event).open("a") as file:
            file.write("x")

    class Simulator:
        def open(self, space, actions):
            note("opened")
            return self

        def reset(self, seed):
            return 0

        def step(self, action):
            if pauses and os.getpid() != driver and (folder / "slow").exists():
                time.sleep(pauses.pop())
            return Transition(ENDED, 1.0)

        def close(self):
            note("closed")

    domain = Domain(variables={"only": 1}, actions=["stop"], simulator=Simulator())
    settings = {"algorithm": "ehq", "worlds": 2, "timeout": TIMEOUT, "runtime": runtime}
    return MarketSetup(domain, Settings.of(settings)).start()


@pytest.mark.slow
def test_a_slow_call_is_waited_for_and_the_copies_are_closed(tmp_path):
    with closing(economy(tmp_path, pauses=8 * [TIMEOUT / 4])) as slow:
        (tmp_path / "slow").touch()
        began = time.monotonic()
        slow.restore(slow.snapshot())  # which replays many steps
        assert time.monotonic() - began > 2 * TIMEOUT
    assert (tmp_path / "closed").read_text() == (tmp_path / "opened").read_text()


def test_the_local_runtime_closes_the_copies_too(tmp_path):
    economy(tmp_path, runtime="local").close()
    assert (tmp_path / "closed").read_text() == (tmp_path / "opened").read_text()


@pytest.mark.slow
def test_a_silent_agent_a_silent_world_and_a_lost_process_are_told_apart(tmp_path):
    stuck = economy(tmp_path, pauses=[600])
    agent, snapshot = psutil.Process(stuck.pids[0]), stuck.snapshot()
    agent.suspend()
    with pytest.raises(EhqError, match=r"^Root/0 did not answer the call to restore within 1.5 s"):
        stuck.restore(snapshot)
    agent.resume()
    (tmp_path / "slow").touch()
    with pytest.raises(EhqError, match=r"^the world or its simulator did not answer .* to advance"):
        stuck.advance(8, stop_if_settled=False)
    agent.kill()
    with pytest.raises(ProcessLostError):
        stuck.tables()
    stuck.close()


@pytest.mark.slow
def test_an_actor_that_does_not_start_is_named(tmp_path, monkeypatch):
    cluster.connect().close()
    monkeypatch.setattr(cluster, "MIN_START_SECONDS", 0)
    (tmp_path / "slow").touch()
    with pytest.raises(EhqError, match=r"the world or its simulator did not start within 1.5 s"):
        economy(tmp_path, pauses=[600])


def test_an_agent_that_hangs_in_a_round_is_named(tmp_path):
    class Sleeper(Trader):
        def bid(self, line):
            time.sleep(60)

        choose = learn = bid

    extensions = Extensions(agents={"ReachGoal": [Sleeper]})
    settings = {"algorithm": "ehq", "agents": 1, "timeout": 2}
    with pytest.raises(EhqError, match=r"^ReachGoal/1 did not answer within 2 s"):
        run("ho1", extensions=extensions, out=tmp_path, **settings)


def test_tasks_that_are_frozen_are_reported(monkeypatch):
    cluster.connect().close()
    monkeypatch.setattr(cluster, "MIN_START_SECONDS", 0)
    with pytest.raises(EhqError, match=r"^1 of 1 Ray tasks gave no sign of life within 1.5 s"):
        list(spread(signal.raise_signal, [signal.SIGSTOP], timeout=TIMEOUT))


@pytest.mark.slow
def test_a_run_that_ray_keeps_killing_for_memory_says_so(tmp_path):
    code = """
        from ehq_market.running import driver
        from ehq_market import Watcher, run

        class Stages(Watcher):
            def stage(self, doing):
                if "Recovering" in doing:
                    print("recovering")

        driver.MAX_LOSSES = 2
        try:
            run("ho1", algorithm="ehq", agents_per_actor=9, out="run", watcher=Stages())
        except ValueError as error:
            print(error)
    """
    scarce = {"RAY_memory_usage_threshold": "0.0001", "RAY_memory_monitor_refresh_ms": "50"}
    assert output(tmp_path, code, **scarce).splitlines() == [
        "recovering",
        "the run's processes keep dying: Ray killed one because its node was low on memory",
    ]


FREEZE = """
import signal, psutil
from actors import cluster, process_group

cluster.CLOSE_SECONDS = 0.5

def freeze(program):
    for child in psutil.Process().children():
        if child.name() == program:
            child.suspend()
            print("frozen", flush=True)
"""

WHILE_STARTING = """
start = process_group.ProcessGroup.start
def start_frozen(*arguments, **options):
    process = start(*arguments, **options)
    freeze("gcs_server")
    return process
process_group.ProcessGroup.start = start_frozen
"""


@pytest.mark.slow
def test_a_start_that_hangs_is_named_and_a_later_one_works(tmp_path):
    code = """
cluster.MIN_START_SECONDS = 0
try:
    connect(timeout=1)
except ValueError as error:
    print(error)
process_group.ProcessGroup.start = start
connect()
"""
    with driver(tmp_path, FREEZE + WHILE_STARTING + code) as process:
        printed, _ = process.communicate(timeout=60)
    assert (process.returncode, printed.splitlines()[-1]) == (0, "Ray did not start within 1 s")


@pytest.mark.parametrize(
    "code",
    [
        WHILE_STARTING + "connect()",
        "connect().close(); freeze('raylet'); connect()",
        "connection = connect(); freeze('gcs_server'); connection.call(ray.nodes)",
    ],
    ids=["starting", "joining", "calling"],
)
@pytest.mark.slow
def test_ctrl_c_ends_a_process_whose_cluster_hangs(tmp_path, code):
    quietly = "sys.excepthook = lambda *_: None\n"
    with driver(tmp_path, FREEZE + quietly + code) as process:
        assert process.stdout.readline() == "frozen\n"
        family = tree(process)
        time.sleep(0.5)
        os.killpg(process.pid, signal.SIGINT)
        process.communicate(timeout=20)
    # A thread that is stuck inside Ray can crash the process as Python ends.
    assert -process.returncode in (signal.SIGINT, signal.SIGSEGV)
    assert survivors(family, 10) == []
