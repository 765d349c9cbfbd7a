import json

import numpy as np
import pytest

from domains.domain import Domain
from domains.errors import DomainError
from domains.exact.decomposition import decompose
from domains.exact.optima import hierarchical_optimum
from domains.subtask import Subtask
from domains.table import END
from ehq_market.cli.app import main
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin


@pytest.mark.parametrize(("name", "rounds"), [("ho1", [-6, 3]), ("two-room", [-8, -6])])
def test_unpriced_exits_give_the_recursive_optimum_and_prices_the_hierarchical(name, rounds):
    domain = builtin(name)
    assert decompose(domain.hierarchy, domain.table).rounds == pytest.approx(rounds)


@pytest.mark.parametrize("discounted", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_rounds_rise_to_the_optimum_of_a_random_domain(seed, discounted):
    domain = random_domain(seed, stochastic=seed % 2 == 1, discounted=discounted)
    found = decompose(domain.hierarchy, domain.table)
    exact = hierarchical_optimum(domain.hierarchy, domain.table)
    np.testing.assert_allclose(found.optimum.values, exact.values, atol=1e-6)
    assert (np.diff(found.rounds) >= -1e-9).all()


def seesaw(reward):
    """Each subtask's cheapest exit hands over to the other, for ever."""
    sides = [
        Subtask(f"Side{side}", ["flip", "stop"], until=lambda s, side=side: s.side != side)
        for side in (0, 1)
    ]
    return Domain(
        variables={"side": 2},
        actions=["flip", "stop"],
        step=lambda s, a: [(1.0, END, -5.0) if a == "stop" else (1.0, (1 - s.side,), reward)],
        start=lambda s: s.side == 0,
        root=Subtask("Root", sides),
    )


def test_a_first_guess_that_goes_round_in_a_circle_is_overcome():
    domain = seesaw(-1.0)
    assert decompose(domain.hierarchy, domain.table).optimum.value == pytest.approx(-5)


def test_a_cycle_that_gains_across_subtasks_is_refused():
    domain = seesaw(1.0)
    with pytest.raises(DomainError, match="no bound"):
        decompose(domain.hierarchy, domain.table)


def test_solve_shows_the_rounds(capsys):
    assert main(["solve", "ho-fuel", "--method", "decomposition", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["rounds"][0], printed["hierarchical"]) == pytest.approx((-50, 3))
