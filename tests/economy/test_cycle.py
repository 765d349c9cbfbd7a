from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from economy.protocol.messages import Posting
from economy.scheduling.cycle import (
    ENOUGH_EPISODES,
    LONG,
    VERY_LONG,
    Cycle,
    Phase,
)

quick = settings(max_examples=60, deadline=None, derandomize=True)


def length(cycle):
    return cycle.ends - cycle.began


def after_exploring(steps, tries, firsts, is_covered=True, is_stochastic=False, **state):
    """The incumbents' turn has taken the last 100 steps."""
    cycle = Cycle(1, Phase.EXPLORING, began=steps - 100, ends=steps, **state)
    cycle.hear(Posting(tries=tries, firsts=firsts))
    cycle.take_stock(steps, is_covered, is_stochastic, has_prices=True)
    return cycle


def ready_to_settle():
    return Cycle(1, is_learning=False, news_at=1000, retried=ENOUGH_EPISODES // 2)


def test_while_learning_it_explores_for_a_quarter_of_its_steps_and_trades_for_a_tenth():
    cycle = Cycle(1)
    cycle.explore(800, episodes=0)
    assert (cycle.phase, cycle.ends) == (Phase.EXPLORING, 1000)
    cycle.trade(1000, episodes=0, waiting=0)
    assert (cycle.phase, cycle.ends) == (Phase.TRADING, 1100)
    assert [cycle.is_over(steps, 0) for steps in (1099, 1100)] == [False, True]


def test_after_learning_it_explores_a_little_and_trading_doubles_the_steps():
    cycle = Cycle(1, is_learning=False)
    cycle.explore(2560, episodes=0)
    assert cycle.ends == 2570
    cycle.trade(2570, episodes=0, waiting=0)
    assert cycle.ends == 5140


def test_the_shortest_phase_gives_each_world_four_steps():
    cycle = Cycle(worlds=50)
    cycle.explore(0, episodes=0)
    assert cycle.ends == 200


def test_rivals_that_wait_cut_trading_short_and_then_get_what_they_are_owed():
    cycle = Cycle(1, is_learning=False)
    cycle.trade(1000, episodes=0, waiting=1)
    assert length(cycle) == 100
    cycle.explore(1100, episodes=0, owed=700)
    assert length(cycle) == 700


def test_many_rivals_that_wait_share_one_brief_market():
    cycle = Cycle(1, is_learning=False)
    cycle.trade(10_000, episodes=0, waiting=50)
    assert length(cycle) == 20


def test_an_explorer_that_has_yet_to_reach_a_try_may_double_the_steps():
    cycle = Cycle(1)
    cycle.explore(800, episodes=0)
    assert [cycle.is_over(steps, 0) for steps in (1000, 1599, 1600)] == [False, False, True]
    cycle.hear(Posting(tries=1))
    assert [cycle.is_over(steps, 0) for steps in (999, 1000)] == [False, True]


@pytest.mark.parametrize(
    ("posting", "is_untested"),
    [(Posting(), False), (Posting(firsts=1), True), (Posting(stochastic=True), True)],
)
def test_trading_is_worth_repeating_if_it_met_something_new_or_chance(posting, is_untested):
    cycle = Cycle(1, is_untested=True)
    cycle.trade(1000, episodes=0, waiting=0)
    cycle.hear(posting)
    assert cycle.is_untested == is_untested


def test_without_chance_learning_ends_once_everything_is_covered():
    assert after_exploring(1000, tries=10, firsts=0, is_covered=False).is_learning
    assert not after_exploring(1000, tries=10, firsts=0, is_covered=True).is_learning


@pytest.mark.parametrize(("firsts", "is_learning"), [(5, False), (6, True)])
def test_learning_comes_back_if_most_tries_are_first_tries(firsts, is_learning):
    assert after_exploring(1000, 10, firsts, is_learning=False).is_learning == is_learning


@pytest.mark.parametrize(
    ("steps", "news_at", "is_learning"),
    [(LONG - 1, 0, True), (LONG, LONG // 2, False), (LONG, LONG // 2 + 1, True)],
)
def test_under_chance_learning_lasts_long_and_until_the_value_rests(steps, news_at, is_learning):
    cycle = after_exploring(steps, tries=10, firsts=0, is_stochastic=True, news_at=news_at)
    assert cycle.is_learning == is_learning


@pytest.mark.parametrize(("news_at", "is_learning"), [(0, False), (VERY_LONG - 1, True)])
def test_a_task_too_large_to_cover_is_left_once_the_value_has_long_rested(news_at, is_learning):
    cycle = after_exploring(VERY_LONG, tries=10, firsts=10, is_covered=False, news_at=news_at)
    assert cycle.is_learning == is_learning


def test_exploring_counts_as_learning_or_as_retrying():
    early = after_exploring(1000, tries=10, firsts=10, is_covered=False)
    late = after_exploring(1000, tries=10, firsts=0, is_learning=False)
    assert (early.learned, early.retried) == (100, 0)
    assert (late.learned, late.retried) == (0, 100)


@pytest.mark.parametrize(("is_stochastic", "retried"), [(False, 0), (True, 400)])
def test_without_chance_a_first_try_starts_the_retries_again(is_stochastic, retried):
    state = {"is_learning": False, "retried": 300, "is_stochastic": is_stochastic}
    assert after_exploring(1000, tries=10, firsts=1, **state).retried == retried


def test_it_goes_on_learning_while_a_start_has_no_price():
    cycle = Cycle(1, Phase.EXPLORING)
    cycle.take_stock(LONG, is_covered=True, is_stochastic=True, has_prices=False)
    assert cycle.is_learning


def test_a_long_trading_phase_ends_once_enough_episodes_have_been_played():
    cycle = Cycle(1, is_learning=False)
    cycle.trade(10_000, episodes=100, waiting=0)
    assert not cycle.is_over(11_000, ENOUGH_EPISODES - 1)
    assert cycle.is_over(11_000, ENOUGH_EPISODES)


def test_settling_takes_enough_episodes_enough_retries_and_an_end_to_learning():
    cycle = ready_to_settle()
    assert cycle.has_learned(10_000, ENOUGH_EPISODES)
    assert not cycle.has_learned(10_000, ENOUGH_EPISODES - 1)
    assert not replace(cycle, retried=cycle.retried - 1).has_learned(10_000, ENOUGH_EPISODES)
    assert not replace(cycle, retried=4999).has_learned(100_000, ENOUGH_EPISODES)
    assert replace(cycle, retried=5000).has_learned(100_000, ENOUGH_EPISODES)
    assert not replace(cycle, is_learning=True).has_learned(10_000, ENOUGH_EPISODES)


def test_a_task_whose_episodes_never_end_can_still_settle():
    assert replace(ready_to_settle(), retried=VERY_LONG // 10).has_learned(VERY_LONG, episodes=0)


@pytest.mark.parametrize(("steps", "due"), [(100_000, 10_000), (ENOUGH_EPISODES, ENOUGH_EPISODES)])
def test_the_retries_that_settling_lacks_are_made_in_one_phase(steps, due):
    cycle = replace(ready_to_settle(), retried=400)
    cycle.explore(steps, ENOUGH_EPISODES)
    assert length(cycle) == due - 400


@pytest.mark.parametrize("note", [Cycle.note_news, Cycle.note_arrival])
def test_news_or_an_arrival_puts_off_settling_until_new_retries_and_twice_the_steps(note):
    cycle = ready_to_settle()
    note(cycle, 10_000)
    assert not cycle.has_learned(20_000, ENOUGH_EPISODES)
    cycle.retried = ENOUGH_EPISODES
    assert not cycle.has_learned(19_999, ENOUGH_EPISODES)
    assert cycle.has_learned(20_000, ENOUGH_EPISODES)


def test_an_arrival_reopens_a_settled_market_and_ends_the_phase():
    cycle = replace(ready_to_settle(), is_settled=True)
    cycle.trade(10_000, ENOUGH_EPISODES, waiting=0)
    assert not cycle.is_over(10_001, 0)
    cycle.note_arrival(10_001)
    assert cycle.is_over(10_001, 0)
    assert not cycle.is_settled


counts = st.integers(0, 10_000)
turns = st.tuples(st.none() | counts, counts, counts, *[st.booleans()] * 4)


@quick
@given(worlds=st.integers(1, 256), history=st.lists(turns, min_size=1, max_size=20))
def test_whatever_it_hears_every_phase_lasts_a_while_and_ends(worlds, history):
    cycle, steps = Cycle(worlds), 0

    def finish():
        assert not cycle.is_over(cycle.began + worlds, 0)
        end = max(cycle.ends, 2 * cycle.began)
        assert cycle.is_over(end, 0)
        return end

    for owed, tries, firsts, is_covered, is_stochastic, has_news, waiting in history:
        cycle.explore(steps, steps // 10, owed)
        cycle.hear(Posting(tries=tries, firsts=firsts))
        steps = finish()
        if has_news:
            cycle.note_news(steps)
        cycle.take_stock(steps, is_covered, is_stochastic, has_prices=True)
        cycle.trade(steps, steps // 10, waiting)
        steps = finish()


@quick
@given(worlds=st.integers(1, 256), episode=st.integers(1, 10_000), is_stochastic=st.booleans())
def test_with_nothing_to_learn_it_settles_and_exploring_dwindles_but_never_stops(
    worlds, episode, is_stochastic
):
    cycle, steps, explored, settled_at = Cycle(worlds), 0, 0, None
    while steps < 1000 * VERY_LONG:
        cycle.explore(steps, steps // episode)
        cycle.hear(Posting(tries=1))
        steps, explored = cycle.ends, explored + length(cycle)
        cycle.take_stock(steps, True, is_stochastic, has_prices=True)
        cycle.trade(steps, steps // episode, waiting=0)
        steps = cycle.ends
        cycle.is_settled = cycle.has_learned(steps, steps // episode)
        settled_at = settled_at or (steps if cycle.is_settled else None)
    assert settled_at < 3 * VERY_LONG
    assert 0.001 < explored / steps < 0.01
