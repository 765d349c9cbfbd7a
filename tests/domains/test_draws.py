import numpy as np
import pytest

from domains.sampling.outcomes import open_episode, outcome_at, start_at, starts_of
from domains.table import END
from tests.domains.small import listed


def test_a_share_picks_the_outcome_whose_span_holds_it_in_either_direction():
    probability, shares = np.array([1, 0.25, 0.5, 0.25, 1]), (0, 0.24, 0.25, 0.74, 0.75, 0.99)
    assert [outcome_at(probability, 1, 3, share) for share in shares] == [1, 1, 2, 2, 3, 3]
    assert [outcome_at(probability, 3, 1, share) for share in shares] == [3, 3, 2, 2, 1, 1]


def test_a_share_that_rounding_leaves_over_goes_to_the_last_outcome():
    assert outcome_at(np.array([0.5, 0.499, 1]), 0, 1, 0.9999) == 1


def test_a_start_state_without_weight_is_never_drawn():
    starts = starts_of(listed({"go": {}}, states=5, start=lambda s: (0, 1, 0, 3, 0)[s.x]).table)
    assert [start_at(starts, share) for share in (0, 0.24, 0.26, 0.99)] == [1, 1, 3, 3]


@pytest.mark.parametrize(("always_draws", "used"), [(False, 1), (True, 2)])
def test_a_certain_step_takes_a_number_only_if_asked_to(always_draws, used):
    episode = open_episode(listed({"go": {0: [(1, END, 7)]}}), always_draws=always_draws)
    episode.reset(rng := np.random.default_rng(0))
    assert episode.step(0)[1] == 7
    assert rng.random() == np.random.default_rng(0).random(3)[used]
