"""Reward machines: formulas, files, and the task that one makes of a world."""

import gymnasium
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domains.exact.optima import flat_optimum, hierarchical_optimum
from domains.machines.formulas import Formula
from ehq_market import (
    END,
    Domain,
    DomainError,
    RewardMachine,
    Sampler,
    Subtask,
    from_gymnasium,
    run,
)
from tests.builtin_domains import builtin

CLEAN = """0
[2]
(0,0,'!f&!n',ConstantRewardFunction(0))
(0,1,'f&!n',ConstantRewardFunction(0))
(1,1,'!g&!n',ConstantRewardFunction(0))
(1,2,'g&!n',ConstantRewardFunction(1))
"""
ERRAND = [(0, "key", 1, 2), (0, "True", 0, 0), (1, "door", 2, 10), (1, "!door", 1, -0.5)]


def walk(s, action):
    return (min(max(s.cell + (1 if action == "right" else -1), 0), 4),)


def corridor(**changes):
    fields = {"step": lambda s, action: [(1, walk(s, action), -1)], "start": [(2,)]} | changes
    return Domain(variables={"cell": 5}, actions=["left", "right"], **fields)


def ends(s):
    return {0: {"key"}, 4: {"door"}}.get(s.cell)


def optimum(task):
    return hierarchical_optimum(task.hierarchy, task.table).value


literals = st.tuples(st.booleans(), st.sampled_from(["a", "b", "c", "True", "False"]))


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.lists(literals, min_size=1), min_size=1), st.sets(st.sampled_from("abc")))
def test_a_formula_is_an_or_of_ands(clauses, labels):
    text = " | ".join("&".join("!" * no + label for no, label in each) for each in clauses)
    holding = labels | {"True"}
    expected = any(all((label in holding) != no for no, label in each) for each in clauses)
    assert Formula.of(text).holds(labels) == expected


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("[2]\n", "").encode(),
        (CLEAN.replace("[2]\n", "") + "(2,2,'True',ConstantRewardFunction(0))").encode(),
        ("\n# café\n" + CLEAN.replace("\n", "  # why\n\n")).encode(),
        CLEAN.replace(",", " ,\t").replace("(", " ( ").replace("&", " & ").encode(),
        CLEAN.replace("'", '"').replace("))", ")),").replace("(1)", "(1.0e0)").strip().encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "clean.txt").write_text(CLEAN)
    (tmp_path / "saved.txt").write_bytes(saved)
    clean, other = (RewardMachine.load(tmp_path / f"{name}.txt") for name in ("clean", "saved"))
    assert vars(other) == vars(clean)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "needs an initial state"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("[2]", "2").encode(), "line 2: expected a list of terminal"),
        (CLEAN.replace("[2]", "[3]").encode(), "the state 2 has no edge, and is not listed"),
        (CLEAN.replace("[2]", "[1 2]").encode(), "line 2: expected a list of terminal"),
        (CLEAN.replace("'f&!n'", "'(f|e)&!n'").encode(), "line 4: cannot read '\\(f'"),
        (CLEAN.replace("Function(1)", "Function(exit())").encode(), "line 6: expected Constant"),
        (CLEAN.replace("Function(1)", "Function(1,5)").encode(), "line 6: expected Constant"),
        (CLEAN.replace("Function(1)", "Function(1e999)").encode(), "finite reward"),
        (b"7" + CLEAN[1:].encode(), "the initial state 7 has no edge"),
    ],
)
def test_a_bad_file_is_refused_by_cause(tmp_path, saved, cause):
    (tmp_path / "task.txt").write_bytes(saved)
    with pytest.raises(DomainError, match=cause):
        RewardMachine.load(tmp_path / "task.txt")


def test_a_file_with_the_authors_letters_is_the_same_office_task(tmp_path):
    (tmp_path / "t1.txt").write_text(CLEAN)
    assert optimum(builtin("office", task=str(tmp_path / "t1.txt"))) == pytest.approx(0.9**14)


@pytest.mark.parametrize(
    ("task", "plain", "slippery"),
    [
        ("coffee", 0.228768, 0.0879463),
        ("mail", 0.0523348, 0.00692145),
        ("both", 0.0523348, 0.00682255),
        ("patrol", 0.0471013, 0.00525792),
    ],
)
def test_office_has_the_published_optima(task, plain, slippery):
    found = [optimum(builtin("office", task=task, slip=slip)) for slip in (0, 0.2)]
    assert found == pytest.approx([plain, slippery], rel=2e-6)


def test_craft_is_the_same_task_as_a_machine():
    assert optimum(builtin("craft")) == 44
    assert optimum(builtin("craft", size=7, machine=True)) == optimum(builtin("craft", size=7))


def test_the_machine_adds_to_the_worlds_reward():
    # Two steps to the key, and four to the door, of which three pay the machine's toll.
    task = RewardMachine(ERRAND, terminal=[2]).on(corridor(), ends)
    assert optimum(task) == -6 + 2 - 1.5 + 10
    assert flat_optimum(task.hierarchy, task.table).value == optimum(task)


def test_the_start_is_not_read_and_an_episode_ends_where_no_edge_holds():
    task = RewardMachine([(0, "key", 1, 3)], terminal=[1]).on(corridor(start=[(0,)]), ends)
    start = task.space.state(task.starts.states[0])
    assert list(task.step(start, "left")) == [(1, (0, 1), 2)]
    [(_, rejected, reward)] = task.step(start, "right")
    assert reward == -1 and task.hierarchy.done(0, task.space.index(rejected))


def test_a_numbered_state_is_that_value_of_the_machines_variable():
    edges = [(0, "key", 2, 0), (0, "door", -1, 0), (2, "door", 1, 0), (1, "key", 3, 1)]
    task = RewardMachine(edges, terminal=[3, -1]).on(corridor(), ends)
    assert task.variables["machine"] == ["0", "1", "2", "3", "-1", "no edge"]


def test_the_worlds_own_endings_stand():
    machine = RewardMachine(ERRAND, terminal=[2])
    until = corridor(root=Subtask("Root", ["left", "right"], until=lambda s: s.cell == 1))
    falls = corridor(step=lambda s, a: [(1, END if s.cell == 1 else walk(s, a), -1)])
    assert (optimum(machine.on(until, ends)), optimum(machine.on(falls, ends))) == (-1, -2)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (lambda s: {"keys", "door"}, "on the label 'key', but labels gives door, keys"),
        (lambda s: s.cell, "labels failed at .* must return a set"),
        (lambda s: s.room, "labels failed at .* AttributeError"),
        ({"key"}, "must be a function"),
    ],
)
def test_bad_labels_are_refused_by_cause(labels, cause):
    with pytest.raises(DomainError, match=cause):
        RewardMachine(ERRAND, terminal=[2]).on(corridor(), labels)


@pytest.mark.slow
def test_a_machine_on_a_sampler_is_learned():
    sampler = Sampler(lambda rng: (2,), lambda s, action, rng: (walk(s, action), -1))
    world = corridor(step=None, start=None, simulator=sampler)
    task = RewardMachine(ERRAND, terminal=[2]).on(world, ends)
    assert run(task, runtime="local", steps=100, measure_episodes=2).value == 4.5


def test_a_machine_reads_gymnasiums_last_observation_and_its_policy_follows_the_machine():
    lake = from_gymnasium("FrozenLake-v1", options={"is_slippery": False}, discount=0.5)
    edges = [(0, "corner", 1, 0), (0, "!goal", 0, 0), (1, "goal", 2, 5), (1, "True", 1, 0)]
    marked = {3: "corner", 15: "goal"}
    task = RewardMachine(edges, terminal=[2]).on(lake, lambda s: marked.get(*s))
    result = run(task, runtime="local", steps=400)
    assert result.value == result.optimum == pytest.approx((1 + 5) * 0.5**7)
    env, policy = gymnasium.make("FrozenLake-v1", is_slippery=False), result.policy()
    for _ in range(2):
        path = [env.reset()[0]]
        policy.reset()
        for _ in range(8):
            path.append(env.step(policy.act(path[-1]))[0])
        assert path == [0, 1, 2, 3, 2, 6, 10, 14, 15]
