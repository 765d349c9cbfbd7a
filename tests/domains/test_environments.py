from collections import Counter

from pytest import approx

from domains.sampling.environments import open_environment
from domains.sampling.generator import stream
from domains.table import END, ENDED
from tests.domains.small import listed

DRAWS = 4000


def environment_of(domain):
    return open_environment(domain.table, domain.hierarchy, 1, 0), stream(0)[0]


def shares(draw):
    return {key: count / DRAWS for key, count in Counter(draw() for _ in range(DRAWS)).items()}


def test_outcomes_come_as_often_as_they_are_listed():
    environment, own = environment_of(listed({"go": {0: [(0.2, END, 1), (0.8, END, 2)]}}))
    seen = shares(lambda: environment.take(0, own, 0, 0))
    assert seen == approx({(ENDED, 1, False): 0.2, (ENDED, 2, False): 0.8}, abs=0.03)


def test_a_share_that_rounding_leaves_over_goes_to_the_last_outcome():
    environment, own = environment_of(listed({"go": {0: [(0.5, END, 1), (0.5, END, 2)]}}))
    table = environment.table
    short = environment._replace(table=table._replace(probability=0 * table.probability))
    assert short.take(0, own, 0, 0)[1] == 2


def test_a_start_state_without_weight_is_never_drawn():
    domain = listed({"go": {}}, states=5, start=lambda s: (0, 1, 0, 3, 0)[s.x])
    environment, own = environment_of(domain)
    assert shares(lambda: environment.start(0, own, 0)) == approx({1: 0.25, 3: 0.75}, abs=0.03)


def test_a_certain_step_takes_no_number_from_the_stream():
    environment, own = environment_of(listed({"go": {0: [(1, END, 7)]}}))
    assert environment.take(0, own, 0, 0) == (ENDED, 7, False)
    assert own == stream(0)[0]
