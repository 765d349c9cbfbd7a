"""MiniGrid tasks, judged in the real environment against an exact search."""

import sys
from contextlib import closing

import gymnasium
import pytest

from domains.minigrid.layouts import CELLS, WALL
from domains.minigrid.reader import Reader
from domains.table import ENDED
from ehq_market import DomainError, EhqError, find_domain, from_minigrid, run
from scripts.benchmarks.minigrid import against_search, fewest_steps


def learned(name, layouts, steps, **settings):
    task = from_minigrid(f"MiniGrid-{name}-v0", layouts=layouts)
    return run(
        task,
        runtime="local",
        worlds=1,
        steps=steps,
        measure_episodes=2,
        measure_every=steps,
        **settings,
    )


def test_the_search_counts_turns_and_the_last_step():
    env = gymnasium.make("MiniGrid-Empty-5x5-v0")
    env.reset(seed=0)
    assert fewest_steps(env.unwrapped) == 2 + 1 + 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "layouts", "steps"),
    [
        ("DoorKey-5x5", None, 400),
        ("Unlock", 3, 800),
        ("LavaGapS5", None, 300),
        ("KeyCorridorS3R1", None, 1500),
    ],
)
def test_one_reader_gives_the_shortest_way_even_in_new_layouts(name, layouts, steps):
    ours, best, same = against_search(learned(name, layouts, steps).policy(), name, 6)
    assert same == 6, (ours, best)


def test_the_time_cost_is_spread_for_learners_but_not_for_measuring():
    task = find_domain("gym:MiniGrid-Empty-5x5-v0")
    path = [
        list(task.actions).index(each) for each in ["forward"] * 2 + ["right"] + ["forward"] * 2
    ]
    for simulator, each in [(task.simulator, -0.9 / 100), (task.measured_on, 0)]:
        with closing(simulator.open(task.space, list(task.actions))) as episode:
            episode.reset(0)
            states, rewards, _ = zip(*map(episode.step, path), strict=True)
        assert states[-1] == ENDED and rewards[:-1] == pytest.approx([each] * 4)
        assert sum(rewards) == pytest.approx(1 - 0.9 * 5 / 100)


def test_a_central_learner_plays_only_the_layouts_that_it_learned_on():
    policy = learned("DoorKey-5x5", 1, 3000, algorithm="rmax").policy()
    env = gymnasium.make("MiniGrid-DoorKey-5x5-v0")
    observation, _ = env.reset(seed=0)
    assert policy.act(env) in range(6)
    with pytest.raises(EhqError, match=r"call act\(env\)"):
        policy.act(observation)
    with pytest.raises(EhqError, match="only planners"):
        against_search(policy, "DoorKey-5x5", 5)
    with pytest.raises(EhqError, match="another size"):
        against_search(policy, "DoorKey-6x6", 1)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("MiniGrid-Fetch-8x8-N3-v0", "more than one"),
        ("MiniGrid-RedBlueDoors-6x6-v0", "no goal"),
        ("MiniGrid-Dynamic-Obstacles-5x5-v0", "more than one ball"),
        ("FrozenLake-v1", "not a MiniGridEnv"),
    ],
)
def test_what_cannot_be_read_is_refused_by_cause(name, cause):
    with pytest.raises(DomainError, match=cause):
        from_minigrid(name)


def test_a_ball_that_moves_is_refused():
    with pytest.raises(DomainError, match="an object has moved"):
        run(
            from_minigrid("MiniGrid-Dynamic-Obstacles-5x5-v0", options={"n_obstacles": 1}),
            runtime="local",
        )


def test_the_extra_is_named_if_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "minigrid.minigrid_env", None)
    with pytest.raises(DomainError, match="--extra minigrid"):
        find_domain("gym:MiniGrid-Empty-5x5-v0")


def test_no_move_leads_out_of_the_states_where_rooms_stand_in_open_ground():
    reader = Reader.of(((".......", ".#####.", ".#.DG#.", ".#####.", "......."),))
    ahead = reader.feature.values.reshape(reader.space.sizes)[0]
    rim = [*ahead[:, -1, 0], *ahead[-1, :, 1], *ahead[:, 0, 2], *ahead[0, :, 3]]
    assert set(rim) == {CELLS.index(WALL)}


def test_a_bad_number_of_layouts_is_refused_plainly():
    with pytest.raises(DomainError, match="-v0: layouts must be"):
        from_minigrid("MiniGrid-Empty-5x5-v0", layouts=0)
