from collections import Counter

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from domains.builtin.gym_taxi import gym_taxi
from domains.gym.view import to_gymnasium
from domains.subtask import Subtask
from domains.table import END
from tests.builtin_domains import builtin
from tests.domains.small import listed


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", [lambda: builtin("taxi", slip=0.2), lambda: gym_taxi({})])
def test_it_passes_gymnasiums_checker(make):
    check_env(to_gymnasium(make()))


def test_starts_and_outcomes_come_with_their_chances():
    draw = [(0.2, END, 1), (0.3, END, 2), (0.5, END, 3)]
    env = to_gymnasium(listed({"go": {0: draw, 1: draw}}, start=lambda s: 1 + 2 * s.x))
    env.reset(seed=0)
    seen = Counter((env.reset()[0], env.step(0)[1]) for _ in range(20_000))
    expected = {(x, reward): (1 + 2 * x) / 4 * p for x in (0, 1) for p, _, reward in draw}
    assert {key: n / 20_000 for key, n in seen.items()} == pytest.approx(expected, abs=0.01)


def test_the_step_limit_truncates_and_the_roots_predicate_terminates():
    root = Subtask("Root", ["go"], until=lambda s: s.x == 1)
    env = to_gymnasium(
        listed({"go": {0: [(1, 1, 5)]}, "wait": {}}, states=2, root=root, step_limit=2)
    )
    env.reset()
    assert [env.step(1)[:4] for _ in range(2)] == [(0, -1, False, False), (0, -1, False, True)]
    env.reset()
    assert env.step(0)[:4] == (1, 5, True, False)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
