"""Learning the textbook's tasks, whose actions or outcomes are many."""

import pytest

from ehq_market import run
from ehq_market.running.optima import Optima
from tests import textbook

LOCAL = {"runtime": "local", "worlds": 1}


def test_the_tolerance_owes_nothing_to_actions_that_are_not_available():
    stepped, given = (
        Optima(make(3)) for make in (textbook.car_rental, textbook.car_rental_as_arrays)
    )
    assert given.threshold(given.hierarchical, 0.01) == pytest.approx(
        stepped.threshold(stepped.hierarchical, 0.01)
    )


@pytest.mark.slow
def test_where_outcomes_are_many_a_plan_serves_many_tries(tmp_path):
    assert run(textbook.car_rental(8), steps=10_000, out=tmp_path, **LOCAL).calls < 600


@pytest.mark.slow
@pytest.mark.parametrize("task", [textbook.gambler, textbook.car_rental])
def test_a_run_settles_at_the_optimum(task, tmp_path):
    result = run(task(), out=tmp_path, **LOCAL)
    assert result.settled
    assert result.value == pytest.approx(result.optimum, rel=0.01)
