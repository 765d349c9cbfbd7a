import json
import shutil

import numpy as np
import pytest

from ehq_market import END, Domain, EhqError, Sampler, Subtask, Watcher, load, resume, run
from ehq_market.cli.app import main
from ehq_market.store.folder import RunFolder
from tests.builtin_domains import builtin


def bell(ring=10.0):
    def step(s, action):
        if s.cell == 9 and action == "ring":
            return [(1.0, END, ring)]
        move = {"left": -1, "right": 1, "ring": 0}[action]
        return [(0.9, s._replace(cell=min(max(s.cell + move, 0), 9)), -1.0), (0.1, s, -1.0)]

    walk = Subtask("Walk", children=["left", "right"], until=lambda s: s.cell == 9, sees=["cell"])
    return Domain(
        variables={"cell": 10},
        actions=["left", "right", "ring"],
        step=step,
        start=lambda s: s.cell < 5,
        root=Subtask("Root", children=[walk, "ring"]),
    )


@pytest.fixture(scope="module")
def taxi_fuel(tmp_path_factory):
    return run("taxi-fuel", runtime="local", out=tmp_path_factory.mktemp("run"))


def test_a_users_domain_is_learned_and_its_policy_can_be_loaded(tmp_path):
    result = run(bell(), algorithm="planner", agents=2, seed=0, runtime="local", out=tmp_path)
    assert result.settled
    assert result.value == pytest.approx(10 - 7 / 0.9) == result.optimum
    policy = load(tmp_path).policy()
    policy.reset()
    assert [policy.act((cell,)) for cell in (3, 8, 9)] == ["right", "right", "ring"]


def test_playing_the_policy_from_every_start_gives_the_value_reported(taxi_fuel):
    domain, policy, returns = builtin("taxi-fuel"), taxi_fuel.policy(), []
    named = type(domain.space.state(0))
    for state in filter(domain.start, domain.space.states):
        policy.reset()
        returns.append(0)
        while state is not END:
            [(_, state, reward)] = domain.step(named(*state), policy.act(state))
            returns[-1] += reward
    assert np.mean(returns) == pytest.approx(taxi_fuel.value) == pytest.approx(85.432083)


def test_checks_are_at_most_a_tenth_apart_after_the_first_rounds(taxi_fuel):
    steps = np.array([check.steps for check in taxi_fuel.manifest.checks])
    assert (np.diff(steps) <= np.maximum(steps[:-1] / 10, 256)).all()
    assert taxi_fuel.steps_to_optimum in steps


def test_the_ledger_is_sound_until_its_last_segment_goes_missing(taxi_fuel, tmp_path, capsys):
    assert main(["ledger", "check", str(taxi_fuel.folder)]) == 0
    copy = shutil.copytree(taxi_fuel.folder, tmp_path / "copy")
    max(copy.glob("ledger/*.parquet")).unlink()
    assert main(["ledger", "check", str(copy)]) == 1
    assert "is missing" in capsys.readouterr().out


@pytest.mark.slow
def test_json_is_one_object_and_the_recorded_settings_repeat_the_run(tmp_path, capsys):
    flags = ["--runtime", "local", "--agents", "Navigate=3", "--option", "slip=0.1", "--seed", "4"]
    assert main(["run", "taxi", *flags, "--steps", "5e3", "--out", f"{tmp_path}/a", "--json"]) == 0
    first = json.loads(capsys.readouterr().out)
    assert first["steps"] == 5000
    assert [agent["name"] for agent in first["agents"]][-4:] == [
        *("Put/1", "Navigate/0", "Navigate/1", "Navigate/2")
    ]
    again = run(config=tmp_path / "a" / "settings.toml", out=tmp_path / "b")
    assert again.ledger_digest == first["ledger_digest"]
    other = run(config=tmp_path / "a" / "settings.toml", out=tmp_path / "c", seed=5)
    assert other.ledger_digest != first["ledger_digest"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run taxy", "unknown domain 'taxy'"),
        ("run", "give a Domain"),
        ("run ho1 --stepz 1", "--stepz"),
        ("run ho1 --agents 0", "from 1 up"),
        ("run ho1 --agents Navigate=2", "no subtask is named 'Navigate'"),
        ("run ho1 --agents 100000", "the limit is 10,000"),
        ("run taxi --agents 3000", "--agents-per-actor"),
        ("run ho1 --worlds 0", "worlds should be greater than or equal to 1"),
        ("run taxi --option slop=1", "no option 'slop'"),
        ("run taxi-fuel --algorithm ehq", "--allow-unsafe"),
        ("run ho1 --config none.toml", "cannot read none.toml"),
        ("resume nowhere", "is not a run"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(
    tmp_path, monkeypatch, capsys, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) == 2
    printed = capsys.readouterr()
    assert cause in printed.err
    assert (printed.out, printed.err.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])


def test_a_folder_that_holds_a_run_is_left_as_it_is(taxi_fuel):
    before = {path: path.stat().st_mtime_ns for path in taxi_fuel.folder.rglob("*")}
    with pytest.raises(EhqError, match="already holds a run"):
        run("ho1", out=taxi_fuel.folder)
    assert {path: path.stat().st_mtime_ns for path in taxi_fuel.folder.rglob("*")} == before


def test_an_unsafe_run_is_labelled(tmp_path, capsys):
    flags = ["--algorithm", "ehq", "--runtime", "local", "--steps", "100", "--allow-unsafe"]
    assert main(["run", "taxi-fuel", *flags, "--out", str(tmp_path)]) == 0
    assert "UNSAFE" in capsys.readouterr().out
    assert load(tmp_path).summary()["unsafe"]


def test_two_writers_cannot_share_a_run(taxi_fuel):
    with RunFolder(taxi_fuel.folder).locked(), pytest.raises(EhqError, match="another process"):
        resume(taxi_fuel.folder, steps=10**6)


def test_a_run_is_not_resumed_on_a_domain_that_has_changed(tmp_path):
    run(bell(), runtime="local", steps=100, out=tmp_path)
    with pytest.raises(EhqError, match="has changed"):
        resume(tmp_path, bell(ring=11.0), steps=200)
    assert resume(tmp_path, bell(), steps=200).steps == 200


@pytest.mark.slow
def test_a_run_that_cannot_write_is_resumed_to_the_same_ledger(taxi_fuel, tmp_path):
    class Obstruct(Watcher):
        def update(self, manifest):
            (tmp_path / "results-000001.npz.tmp").mkdir(exist_ok=True)

    with pytest.raises(EhqError, match="cannot write"):
        run("taxi-fuel", runtime="local", out=tmp_path, watcher=Obstruct())
    (tmp_path / "results-000001.npz.tmp").rmdir()
    assert resume(tmp_path).ledger_digest == taxi_fuel.ledger_digest


def test_roll_outs_last_as_long_as_the_discount_calls_for(tmp_path):
    annuity = Domain(
        variables={"year": 1},
        actions=["wait"],
        simulator=Sampler(lambda rng: (0,), lambda s, action, rng: (s, 1.0)),
        discount=0.999,
    )
    result = run(annuity, runtime="local", steps=5, out=tmp_path)
    assert result.value == pytest.approx(1000)
    assert result.manifest.checks[-1].complete
