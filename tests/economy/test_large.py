"""Markets whose layout follows what is reached, and whose children keep a stock of plans.

Most tests lower the sizes at which that begins, so that the exact solvers can still judge them.
"""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domains.errors import TooLarge
from domains.exact.optima import hierarchical_optimum
from economy.protocol import builder, reach
from economy.protocol.accounting import BID, REWARD, SUBSIDY, UNIT
from economy.world import world
from ehq_market import END, Child, Domain, Sampler, Subtask, load, resume, run
from ehq_market.running import market_setup
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.markets import economy_for, learned, trade, value_of


@pytest.fixture(scope="module", autouse=True)
def every_task_is_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reach, "SMALL_VIEW", 0)
        patch.setattr(builder, "STOCK_ABOVE_ROWS", 0)
        yield


def optimum(domain):
    return hierarchical_optimum(domain.hierarchy, domain.table).value


def spans_of(economy):
    return economy.market.world.contexts.layout.subtasks


@pytest.fixture(scope="module")
def deliveries():
    return trade(economy_for(builtin("deliveries"), worlds=16), 60_000)


def test_deliveries_is_solved_with_rows_only_at_the_stops_and_a_plan_for_each_exit(deliveries):
    assert value_of(deliveries.economy, builtin("deliveries")) == -56
    root, drive = spans_of(deliveries.economy)
    # The start; and 4 stops, with 7 charges, 2 stages of their own parcel and 3 of the other.
    assert root["seen"] == 1 + 4 * 7 * 2 * 3
    assert (drive["contexts"], drive["sheets"], drive["rows"]) == (4 * 3, 4, 1 + 4 * 7 + 1)
    stock = deliveries.economy.host.hosted[1].agent.knowledge.stock
    assert stock.counts.tolist() == [7] * 4


def test_a_contract_that_is_worked_from_a_stock_breaks_even(deliveries):
    finished = deliveries.episodes[deliveries.episodes["reward"] == -56]["episode"][-1]
    transfers = deliveries.transfers[deliveries.transfers["episode"] == finished]
    signs = np.select(
        [transfers["kind"] == BID, np.isin(transfers["kind"], [REWARD, SUBSIDY])], [-1, 1]
    )
    contracts = transfers["contract"][transfers["kind"] == BID]
    nets = [
        (signs * transfers["amount"])[transfers["contract"] == each].sum() for each in contracts
    ]
    assert nets == [0] * 4
    assert (
        transfers["amount"][transfers["kind"] == SUBSIDY].max() >= UNIT
    )  # for charge that is left


def test_under_chance_a_stock_comes_within_one_percent_of_a_plan_for_each_context():
    domain = builtin("deliveries", slip=0.2)
    assert learned(domain, steps=100_000, worlds=32) == pytest.approx(optimum(domain), rel=0.01)


@pytest.mark.slow
@settings(max_examples=5, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), discounted=st.booleans())
def test_it_is_exact_on_random_deterministic_hierarchies(seed, discounted):
    domain = random_domain(seed, stochastic=False, discounted=discounted)
    assert learned(domain, steps=20_000, seed=seed) == pytest.approx(optimum(domain), abs=1e-7)


def lamp_and_road(**fields):
    """Flicking costs nothing to try at the start, and is worth doing only at the end."""

    def step(s, action):
        if action == "flick":
            return [(1.0, s._replace(lamp=1), -1.0)]
        if action == "walk":
            return [(1.0, s._replace(cell=min(s.cell + 1, 3), lamp=0), -1.0)]
        return [(1.0, END, 20.0 * s.lamp * (s.cell == 3))]

    walk = Subtask("Walk", ["walk"], until=lambda s: s.cell == 3)
    return Domain(
        variables={"cell": 4, "lamp": 2},
        actions={"flick": ["lamp"], "walk": None, "stop": None},
        step=step,
        start=[(0, 0)],
        root=Subtask("Root", ["flick", walk, "stop"]),
        **fields,
    )


def test_an_effect_that_was_seen_in_one_place_gets_rows_wherever_it_must_also_hold():
    assert learned(lamp_and_road(), steps=2000) == 16


def test_an_episode_that_ends_inside_a_shared_job_gives_it_contexts_of_its_own():
    def step(s, action):
        if action == "leap":
            return [(1.0, END, 5.0)]
        return [(1.0, END, 9.0 * s.rich)] if action == "cash" else [(1.0, (1, s.rich), -1.0)]

    go = Subtask("Go", ["on", "leap"], until=lambda s: s.cell == 1, sees=["cell"])
    domain = Domain(
        variables={"cell": 2, "rich": 2},
        actions={"on": ["cell"], "leap": [], "cash": None},
        step=step,
        start=[(0, 0), (0, 1)],
        root=Subtask("Root", [go, Child("cash", when=lambda s: s.cell == 1)]),
    )
    assert learned(domain, steps=2000) == (5 + 8) / 2


def test_a_simulator_with_too_many_states_to_list_has_its_starts_met_one_by_one():
    listed = lamp_and_road()
    padded = dataclasses.replace(
        listed,
        variables=listed.variables | {"far": 10**9},
        step=lambda s, action: listed.step(s, action),
        start=[(0, 0, 7), (1, 0, 10**9 - 1)],
    )
    sampler = Sampler(
        lambda rng: padded.start[rng.integers(2)], lambda s, a, rng: padded.step(s, a)[0][1:]
    )
    played = dataclasses.replace(padded, step=None, start=None, simulator=sampler)
    assert value_of(trade(economy_for(played), 2000).economy, padded) == 16.5


def test_hanoi_keeps_few_rows_for_each_disc():
    domain = builtin("hanoi", discs=5, stacked=True)
    economy = trade(economy_for(domain), 3000).economy
    assert value_of(economy, domain) == -(2**5)
    assert spans_of(economy)["seen"].max() <= 12


def test_restoring_at_any_pause_leaves_the_ledger_unchanged(deliveries):
    def fresh():
        return economy_for(builtin("deliveries"), worlds=16)

    economy, transfers, steps = fresh(), [], 0
    while steps < 60_000:
        progress = economy.advance(60_000, False)
        transfers.append(progress.entries.transfers)
        if (steps := progress.steps) < 60_000 and len(transfers) % 6 == 0:
            snapshot, economy = economy.snapshot(), fresh()
            economy.restore(snapshot)
    assert np.array_equal(np.concatenate(transfers), deliveries.transfers)


def test_a_checkpoint_with_every_view_whole_is_carried_on_in_that_layout(monkeypatch):
    """As those of earlier formats are."""
    domain = builtin("deliveries")
    with monkeypatch.context() as patch:
        patch.setattr(market_setup, "_met", lambda *_: None)
        old = trade(economy_for(domain, worlds=16), 3000).economy
    new = economy_for(domain, worlds=16)
    new.restore(old.snapshot())
    assert np.array_equal(trade(new, 6000).transfers, trade(old, 6000).transfers)


def test_a_large_simulator_that_seldom_repeats_a_start_is_refused(monkeypatch):
    monkeypatch.setattr(world, "MOST_NEW_STARTS", 20)
    sampler = Sampler(lambda rng: (rng.integers(10**9),), lambda s, action, rng: (END, 1.0))
    domain = Domain(variables={"far": 10**9}, actions=["stop"], simulator=sampler)
    with pytest.raises(TooLarge, match="started in over 20 states"):
        trade(economy_for(domain), 100)


@pytest.mark.slow
def test_a_run_holds_the_tables_of_its_plans_and_can_be_resumed_and_reused(tmp_path):
    domain, local = builtin("deliveries"), {"runtime": "local", "worlds": 16}
    run(domain, out=tmp_path / "first", steps=30_000, **local)
    resume(tmp_path / "first", domain=domain, steps=60_000)
    saved = load(tmp_path / "first")
    root, drive = saved.tables("Root/0"), saved.tables("Drive/0")
    assert root.q_v.shape == (1, len(root.states["row"]), len(root.slots))
    start = [root.states[name].tolist() for name in ("row", "col", "charge", "parcel0", "parcel1")]
    place = list(zip(*start, strict=True)).index((*domain.start[0][:3], "waiting", "waiting"))
    assert np.nanmax((root.q_v + root.q_c)[0, place]) == saved.value == -56
    assert set(np.unique(drive.q_v[~np.isnan(drive.q_v)])) <= {-1, -2, -3, -4}
    # No plan gets to a stop for less than one a cell.
    (row, col), to_first = domain.grid.marks["L0"], drive.tenders["job"] == "Drive(0)"
    distances = abs(drive.states["row"] - row) + abs(drive.states["col"] - col)
    costs = -(drive.q_v + drive.q_c)[to_first]
    assert np.nanmin(costs - distances[:, None]) == 0
    again = run(
        domain, out=tmp_path / "again", steps=20_000, reuse=str(tmp_path / "first"), **local
    )
    assert again.value == -56


def test_past_the_limit_the_subtask_to_narrow_is_named():
    roam = Subtask("Roam", ["on"], until=lambda s: s.cell > 0, sees=["cell"])
    domain = Domain(
        variables={"cell": 100_000, "load": 100_000},
        actions={"on": ["cell"]},
        step=lambda s, action: [(1.0, s._replace(cell=1), -1.0)],
        start=lambda s: s.cell == 0,
        root=Subtask("Haul", [roam], until=lambda s: s.cell > 0),
    )
    with pytest.raises(TooLarge, match="narrow what Haul sees"):
        economy_for(domain)
