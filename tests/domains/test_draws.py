import numpy as np

from domains.sampling.outcomes import outcome_at, start_at, starts_of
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
