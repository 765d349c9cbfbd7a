import itertools

import numpy as np
import pytest

from economy.agents.curiosity import (
    FOCUS,
    MAX_PROJECTIONS,
    Wants,
    no_curiosity,
    projections_of,
    update_wants,
)
from ehq_market import END, Domain
from tests.markets import economy_for, trade
from tests.models import Pupil

EVERYWHERE = set(itertools.product(range(3), range(4)))
MANY = 1000  # repeats, so that only the budget limits


class Explorer(Pupil):
    """By default, one action whose projections have 1, 3, 4 and 12 cells."""

    def __init__(self, variables=None, actions=("go",)):
        super().__init__(variables or {"place": 3, "fuel": 4}, actions)
        self.projections = projections_of(self.entries)
        self.curiosity = no_curiosity(self.projections)

    def make(self, *states, action="go", times=1):
        for state in states:
            self.tell(state, action, END, times=times)

    def wants(self, budget, repeats=1, action="go", unknown=()):
        """How many more tries, in each state that wants any."""
        self.changed = np.zeros(len(self.entries.action), np.bool_)
        spans, tried = self.model.forecast.spans.copy(), np.flatnonzero(self.model.tried)
        spans["stop"] = ~np.isin(range(len(spans)), [self.entry(s, action) for s in unknown])
        known = self.entries, self.projections, self.model.experience.entries, spans
        update_wants(
            Wants(*known, self.curiosity, budget, repeats), tried.astype("i4"), self.changed
        )
        self.model.tried[:] = False
        wanted = {tuple(s): self.curiosity.wanted[self.entry(s, action)] for s in self.space.states}
        return {state: tries for state, tries in wanted.items() if tries}


def test_an_action_has_a_projection_for_each_subset_of_its_variables_with_the_smallest_first():
    projections = Explorer(actions={"go": None, "fill": ["fuel"]}).projections
    assert projections.first.tolist() == [0, 4, 6]
    assert projections.cells.tolist() == [1, 3, 4, 12, 1, 4]


def test_of_many_variables_it_keeps_the_smallest_subsets_and_the_whole():
    cells = Explorer(dict.fromkeys("abcdefgh", 2)).projections.cells
    assert cells.tolist() == [1] + [2] * 8 + [4] * (MAX_PROJECTIONS - 9) + [256]


def test_an_entry_with_no_guess_is_wanted_though_the_budget_is_spent():
    explorer = Explorer()
    explorer.make((0, 0))
    assert explorer.wants(1, unknown=[(2, 3)]) == {(2, 3): 1}


def test_every_place_and_every_fuel_level_is_wanted_before_every_pair():
    explorer = Explorer()
    assert explorer.wants(1).keys() == EVERYWHERE
    explorer.make((0, 0))
    assert not explorer.wants(2)
    assert explorer.wants(3).keys() == {(place, fuel) for place, fuel in EVERYWHERE if place > 0}
    explorer.make((1, 1), (2, 2))
    assert not explorer.wants(3)
    assert explorer.wants(4).keys() == {(0, 3), (1, 3), (2, 3)}
    explorer.make((0, 3))
    assert not explorer.wants(11)
    assert explorer.wants(12).keys() == EVERYWHERE - {(0, 0), (1, 1), (2, 2), (0, 3)}


@pytest.mark.parametrize(("budget", "more"), [(23, 0), (24, 1), (35, 1), (60, 4)])
def test_a_projection_wants_the_budget_over_its_cells_in_each(budget, more):
    """One try everywhere, and so many at four pairs that no smaller projection lacks any."""
    explorer, worn = Explorer(), {(0, 0), (1, 1), (2, 2), (0, 3)}
    explorer.make(*EVERYWHERE)
    explorer.make(*worn, times=100)
    assert explorer.wants(budget, MANY) == dict.fromkeys(EVERYWHERE - worn if more else (), more)


def test_what_a_cell_lacks_is_shared_among_its_entries():
    explorer = Explorer()
    explorer.make((0, 0), times=60)
    assert explorer.wants(60, MANY)[1, 0] == 5  # each place wants 20, over 4 fuel levels


@pytest.mark.parametrize(("repeats", "more"), [(1, None), (2, 1), (8, 7), (MANY, 99)])
def test_no_cell_wants_more_than_the_repeats(repeats, more):
    explorer = Explorer({"only": 1})
    explorer.make((0,))
    assert explorer.wants(100, repeats).get((0,)) == more


def test_a_close_call_wants_several_times_its_share():
    explorer = Explorer({"only": 1}, ["go", "toss"])
    for action in explorer.actions:
        explorer.make((0,), action=action, times=2)
    explorer.curiosity.is_close[explorer.entry((0,), "toss")] = True
    assert explorer.wants(100, repeats=2) == {}
    assert explorer.wants(100, repeats=2, action="toss") == {(0,): 2 * FOCUS - 2}


def test_tries_go_to_the_gambles_that_might_be_best():
    pays = {"fair": (0, 10), "nearly": (0, 9.9), "hopeless": (-50, -40), "certain": (4, 4)}
    domain = Domain(
        variables={"only": 1},
        actions=list(pays),
        step=lambda s, action: [(0.5, END, pay) for pay in pays[action]],
        start=lambda s: 1,
    )
    transfers = trade(economy_for(domain), 5000).transfers
    tries = dict(zip(pays, np.bincount(transfers["detail"]), strict=True))
    assert min(tries["fair"], tries["nearly"]) > 3 * max(tries["hopeless"], tries["certain"])


def test_one_try_counts_for_every_value_of_a_variable_that_the_action_does_not_declare():
    explorer = Explorer(actions={"go": None, "fill": ["fuel"]})
    explorer.make((0, 0), (0, 1), (0, 2), action="fill")
    assert explorer.wants(12, action="fill").keys() == {(0, 3), (1, 3), (2, 3)}


def test_only_the_entries_whose_wants_have_moved_are_marked_for_planning():
    explorer = Explorer()
    explorer.make((0, 0))
    explorer.wants(3)
    explorer.make((1, 2))
    explorer.wants(3)
    assert set(np.flatnonzero(explorer.changed)) == {explorer.entry((1, f), "go") for f in range(4)}
