import itertools
import json
import os
import signal
import time

import pytest
from pytest import approx

from economy.agents import planning
from economy.runtime import LocalEconomy, ProcessLostError
from ehq_market import END, Domain, Sampler, Subtask, Watcher, load, resume, run
from ehq_market.cli.app import main
from ehq_market.compare import compare
from ehq_market.running import course, signals
from tests.domains.small import listed


def door():
    """Each try costs 1, and one in a hundred wins 1,000."""
    return listed({"quit": {0: [(1, END, 0)]}, "try": {0: [(0.99, 0, -1), (0.01, END, 1000)]}})


def lottery():
    """The prize is worth having, and too rare to meet."""
    return listed({"quit": {0: [(1, END, 1)]}, "try": {0: [(1 - 1e-9, END, 0), (1e-9, END, 2e9)]}})


@pytest.fixture
def low_cap(monkeypatch):
    monkeypatch.setattr(course, "STEP_CAP", 50_000)


@pytest.mark.parametrize("seed", range(3))
def test_a_run_that_is_short_of_the_optimum_goes_on_until_it_is_there(tmp_path, seed):
    result = run(door(), runtime="local", seed=seed, out=tmp_path)
    assert (result.value, result.settled, result.shortfall) == (approx(901), True, None)


@pytest.mark.slow
def test_a_trial_goes_on_as_far_as_the_run_does(tmp_path):
    result = run(door(), runtime="local", out=tmp_path / "run")
    trials = compare(door(), "planner", seeds=1, runtime="local", out=tmp_path / "trials").trials
    assert (trials["planner"][0].steps, trials["planner"][0].value) == (result.steps, result.value)


@pytest.mark.parametrize("algorithm", ["planner", "rmax"])
def test_a_run_that_ends_short_says_so_and_what_to_try(tmp_path, low_cap, algorithm):
    result = run(lottery(), algorithm=algorithm, runtime="local", out=tmp_path)
    assert (result.value, result.optimum) == (1, approx(2))
    assert (result.steps, result.summary()["status"]) == (50_000, "cap")
    assert f"short of what {algorithm} can reach. Try more steps" in result.shortfall


@pytest.mark.slow
def test_a_simulators_policy_that_never_finishes_is_not_settled(tmp_path, low_cap):
    endless = Sampler(lambda rng: (0,), lambda s, action, rng: (s, 0))
    domain = Domain(variables={"x": 1}, actions=["wait"], simulator=endless)
    result = run(domain, algorithm="rmax", runtime="local", out=tmp_path)
    assert (result.summary()["status"], result.summary()["finishes"]) == ("cap", False)
    assert result.shortfall.startswith("Roll-outs were cut short")


def test_a_learner_that_can_reach_only_the_recursive_optimum_settles_there(tmp_path, capsys):
    assert main(["run", "ho1", "--algorithm", "maxq", "--out", str(tmp_path)]) == 0
    assert "This is the recursive optimum" in capsys.readouterr().out
    assert (load(tmp_path).value, load(tmp_path).settled) == (-6, True)


def test_a_run_that_the_users_own_margins_may_hold_back_stalls(tmp_path):
    result = run(lottery(), population={"Root": {"margin": 0.1}}, runtime="local", out=tmp_path)
    assert result.summary()["status"] == "stalled"
    assert "without margins" in result.shortfall


def lottery_past_a_toll():
    """An agent that cannot see the toll loses money on its way to the lottery."""

    def step(s, action):
        if s.place == 1:
            return [(1 - 1e-9, END, 0), (1e-9, END, 2e9)] if action == "try" else [(1, END, 1)]
        cost = {"short": 5 if s.toll else 1, "long": 4}.get(action, 9)
        return [(1, s._replace(place=1), -cost)]

    drive = Subtask("Drive", ["short", "long"], until=lambda s: s.place == 1)
    return Domain(
        variables={"place": 2, "toll": 2},
        actions=["short", "long", "quit", "try"],
        step=step,
        start=lambda s: s.place == 0,
        root=Subtask("Root", [drive, "quit", "try"]),
    )


@pytest.mark.slow
@pytest.mark.parametrize(("endowment", "status"), [(None, "stalled"), (5, "cap")])
def test_an_unsafe_view_is_blamed_only_while_its_agent_trades(tmp_path, low_cap, endowment, status):
    domain, settings = lottery_past_a_toll(), {"population": {"Drive": [{"sees": ["place"]}, {}]}}
    settings |= {"endowment": endowment} if endowment else {"allow_unsafe": True}
    result = run(domain, runtime="local", out=tmp_path / "run", **settings)
    assert result.summary()["status"] == status
    assert ("unsafe views" in result.shortfall) == (endowment is None)
    vary = {name: [value] for name, value in settings.items()}
    comparison = compare(domain, "planner", vary=vary, seeds=1, runtime="local", out=tmp_path / "c")
    [[trial]] = comparison.trials.values()
    assert (trial.status, trial.steps) == (status, result.steps)


def test_an_unsafe_view_is_blamed_after_a_resume_but_not_before_its_agent_enters(tmp_path):
    cohorts = [{"sees": ["place"], "enters": 3000}, {}]
    settings = {"population": {"Drive": cohorts}, "allow_unsafe": True, "runtime": "local"}
    before = run(domain := lottery_past_a_toll(), steps=2000, out=tmp_path, **settings)
    assert "unsafe views" not in before.shortfall
    assert "unsafe views" in resume(tmp_path, domain=domain, steps=6000).shortfall


def test_a_run_that_the_step_limit_holds_back_stalls(tmp_path):
    far = {x: [(1, x + 1 if x < 9 else END, -1)] for x in range(10)}
    domain = listed({"quit": {x: [(1, END, -100)] for x in range(10)}, "go": far}, step_limit=5)
    result = run(domain, runtime="local", out=tmp_path)
    assert (result.value, result.summary()["status"]) == (-100, "stalled")
    assert "cut after 5 steps" in result.shortfall


def test_planning_that_is_cut_off_by_its_limit_on_work_is_not_settled(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "MAX_WORK", 100_000)
    loop = {"on": {0: [(1, 1, 1)], 1: [(1, 0, 0)]}}
    result = run(listed(loop, discount=1 - 1e-8, step_limit=3), runtime="local", out=tmp_path)
    assert result.summary()["status"] == "stalled"
    assert "limit of work" in result.shortfall


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["planner", "ehq", "maxq", "hexq"])
def test_an_extended_run_is_repeated_from_its_settings(tmp_path, algorithm):
    settings = {"algorithm": algorithm, "option": {"slip": 0.1}, "runtime": "local"}
    run("taxi", steps=3333, out=tmp_path / "a", **settings)
    resume(tmp_path / "a", steps=4444)
    extended = resume(tmp_path / "a", steps=6000)
    again = run(config=tmp_path / "a" / "settings.toml", out=tmp_path / "b")
    assert (again.ledger_digest, again.value) == (extended.ledger_digest, extended.value)
    assert again.manifest.ledger.open_episodes == extended.manifest.ledger.open_episodes


def test_losses_between_two_commits_are_each_counted_once(tmp_path, monkeypatch):
    advance, losses = LocalEconomy.advance, [ProcessLostError("gone")] * 3

    def unreliable(*arguments, **keywords):
        if losses:
            raise losses.pop()
        return advance(*arguments, **keywords)

    monkeypatch.setattr(LocalEconomy, "advance", unreliable)
    assert run("ho1", runtime="local", steps=50, out=tmp_path).manifest.recoveries == 3


class Signalling(Watcher):
    def __init__(self, number, hangs=False):
        self.number, self.hangs, self.sent_at = number, hangs, None

    def update(self, manifest):
        if manifest.steps > 100 and self.sent_at is None:
            self.sent_at = manifest.steps
            os.kill(os.getpid(), self.number)
            time.sleep(60 * self.hangs)


@pytest.mark.parametrize(
    ("number", "ending"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_commits_the_run_and_then_ends_the_process(tmp_path, number, ending):
    watcher, handler = Signalling(number), signal.getsignal(number)
    with pytest.raises(ending):
        run("taxi", runtime="local", steps=3000, out=tmp_path / "a", watcher=watcher)
    stopped = load(tmp_path / "a")
    assert (stopped.manifest.status, signal.getsignal(number)) == ("interrupted", handler)
    assert stopped.steps > watcher.sent_at
    whole = run("taxi", runtime="local", steps=3000, out=tmp_path / "b")
    assert resume(tmp_path / "a").ledger_digest == whole.ledger_digest


def test_a_signal_cuts_the_last_roll_outs_short_and_keeps_the_run(tmp_path):
    class Late(Watcher):
        steps = 0

        def update(self, manifest):
            self.steps = manifest.steps

    def step(s, action, rng):
        if watcher.steps == 9 and next(calls) == 50:
            os.kill(os.getpid(), signal.SIGTERM)
        return END, 1

    watcher, calls = Late(), itertools.count()
    domain = Domain(variables={"x": 1}, actions=["go"], simulator=Sampler(lambda rng: (0,), step))
    with pytest.raises(SystemExit):
        run(domain, runtime="local", steps=10, out=tmp_path, watcher=watcher)
    assert (load(tmp_path).steps, load(tmp_path).summary()["value_episodes"]) == (10, 50)


def test_a_run_of_format_1_that_settled_short_goes_on_when_resumed(tmp_path, low_cap):
    run(lottery(), runtime="local", steps=30_000, out=tmp_path)
    record = json.loads((tmp_path / "run.json").read_text()) | {"format": 1, "status": "settled"}
    record["settings"]["steps"] = None
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert resume(tmp_path, lottery()).summary()["status"] == "cap"


def test_regret_under_a_step_limit_is_never_negative(tmp_path):
    far = {x: [(1, x + 1 if x < 9 else END, -1)] for x in range(10)}
    domain = listed({"go": far}, step_limit=5)
    [trial] = compare(domain, "rmax", seeds=1, steps=100, runtime="local", out=tmp_path).trials[
        "rmax"
    ]
    assert (trial.regret, trial.value, trial.value_within_limit) == (0, -10, -5)


def test_one_ctrl_c_ends_a_run_that_hangs(tmp_path, monkeypatch):
    monkeypatch.setattr(signals, "GRACE", 0.1)
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        run("taxi", runtime="local", out=tmp_path, watcher=Signalling(signal.SIGINT, hangs=True))
    assert time.monotonic() - began < 59
