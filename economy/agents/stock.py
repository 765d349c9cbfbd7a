"""A stock of plans, which serves any number of contexts at the cost of a few dot products each.

A plan is made for one schedule. The agent knows its reward from each gate and the chance of each
exit, so it knows what the plan would earn under any other, and quotes the best (thesis 6.5).
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Records, helper, kernel
from economy.agents.entries import NONE, reached_by
from economy.agents.sweeps import MOST_SWEEPS
from economy.agents.valuing import DETOUR, Beliefs, Valuation, charged, is_price, mean_reward
from economy.protocol.messages import ACT, MOVE, NO_PLAN, WANTED, Terms

CLOSE_ENOUGH = 1e-10  # in following a plan: a chance, or a share of a reward
# The exploring quote for a contract with a wanted try in reach. With the distance in it, every try
# would move the quotes of all contexts.
IN_REACH = 0.99 * WANTED

END = np.dtype([("chance", np.float64), ("exit", np.int64)])  # discounted; among its sheet's exits


class Stock(NamedTuple):
    moves: Ints  # by plan, sheet and position; NONE where it knows no way to finish
    counts: Ints  # of plans, by sheet
    rewards: Floats  # by plan, sheet and gate; -inf likewise
    spans: Ints  # by the same: where its ends begin and stop
    ends: Records
    values: Floats  # by the same and by slot: Q_V and Q_C, without the subsidy


def empty_stock(terms: Terms) -> Stock:
    sheets, gates = len(terms.choices) // terms.width, len(terms.gates)
    return Stock(
        np.zeros((terms.stock, sheets, terms.width), MOVE),
        np.zeros(sheets, np.int64),
        np.zeros((terms.stock, sheets, gates)),
        np.zeros((terms.stock, sheets, gates, 2), np.int64),
        np.zeros(0, END),
        np.full((terms.stock, sheets, gates, terms.choices.shape[1], 2), np.nan),
    )


class Way(NamedTuple):
    """Where a plan leads from the gates."""

    first: int  # its sheet's first line
    moves: Ints
    positions: Ints
    row: Ints  # by position; 0 if it is neither on the way nor an exit


def _outcomes(beliefs: Beliefs, first: int, moves: Ints, values: Floats, exits: Ints) -> Floats:
    """By gate: the discounted chance of ending at each exit, and last the reward."""
    way = Way(first, moves, *np.zeros((2, len(moves)), np.int32))
    on_way = way.positions[: _trace(beliefs, way)]
    way.row[exits] = 1 + len(on_way) + np.arange(len(exits))
    sums = np.zeros((len(on_way) + len(exits) + 2, len(exits) + 1))
    sums[way.row[exits], np.arange(len(exits))] = 1
    # As a rule, each position then leads to an earlier one, and one sweep will do.
    _follow(beliefs, way._replace(positions=on_way[np.argsort(-values[on_way])]), sums)
    at_gates: Floats = sums[way.row[beliefs.terms.gates]]
    return at_gates


def put_in(
    stock: Stock, beliefs: Beliefs, where: tuple[int, int], exits: Ints, values: Floats, moves: Ints
) -> Records:
    """Keep a plan at (plan, sheet). Returns its ends, to which its spans are relative."""
    terms, first = beliefs.terms, where[1] * beliefs.terms.width
    stock.moves[where] = moves
    sums = _outcomes(beliefs, first, stock.moves[where], values, exits)
    gates = np.flatnonzero(moves[terms.gates] != NONE)  # from which it can finish
    stock.rewards[where], stock.rewards[where][gates] = -np.inf, sums[gates, -1]

    positions = terms.gates[gates]
    chosen = terms.choices[first + positions, moves[positions]]
    acts, q_v = chosen["kind"] == ACT, np.zeros(len(gates))
    entries = beliefs.entries.at[positions[acts], chosen["target"][acts]]
    q_v[acts] = beliefs.forecast.spans["reward"][entries]
    stock.values[where][gates, moves[positions]] = np.c_[q_v, sums[gates, -1] - q_v]

    starts, reached = np.nonzero(sums[gates, :-1] > CLOSE_ENOUGH)
    ends = np.zeros(len(starts), END)
    ends["chance"], ends["exit"] = sums[gates[starts], reached], reached
    bounds = np.searchsorted(gates[starts], np.arange(len(terms.gates) + 1))
    stock.spans[where] = np.c_[bounds[:-1], bounds[1:]]
    return ends


@kernel
def _follow(beliefs: Beliefs, way: Way, sums: Floats) -> None:
    """Fill in, by row, the discounted chance of ending at each exit, and last the reward."""
    terms, new = beliefs.terms, sums[-1]
    for _ in range(MOST_SWEEPS):
        is_at_rest = True
        for position in way.positions:
            choice, own = (
                terms.choices[way.first + position, way.moves[position]],
                sums[way.row[position]],
            )
            new[:], stays = 0.0, 0.0
            if choice.kind != ACT:
                _add(new, 1.0, sums[way.row[choice.target]])
            else:
                entry = beliefs.entries.at[position, choice.target]
                new[-1], span = mean_reward(beliefs, entry), beliefs.forecast.spans[entry]
                for prospect in beliefs.forecast.prospects[span.first : span.stop]:
                    reached = reached_by(terms, position, prospect.shift)
                    if reached == position:
                        stays = terms.discount * prospect.chance
                    elif reached != NONE:
                        _add(new, terms.discount * prospect.chance, sums[way.row[reached]])
            for column in range(len(new)):
                value = new[column] / (1 - stays) if stays else new[column]
                is_at_rest &= abs(value - own[column]) <= CLOSE_ENOUGH * max(abs(value), 1)
                own[column] = value
        if is_at_rest:
            return


@helper
def _add(total: Floats, weight: float, row: Floats) -> None:
    for column in range(len(total)):
        total[column] += weight * row[column]


@kernel
def _trace(beliefs: Beliefs, way: Way) -> int:
    """List the positions that the moves can lead through from any gate, and count them."""
    terms, count, done = beliefs.terms, 0, 0
    for position in terms.gates:
        count = _include(way, position, count)
    while done < count:
        position, done = way.positions[done], done + 1
        choice = terms.choices[way.first + position, way.moves[position]]
        if choice.kind == ACT:
            span = beliefs.forecast.spans[beliefs.entries.at[position, choice.target]]
            for prospect in beliefs.forecast.prospects[span.first : span.stop]:
                count = _include(way, reached_by(terms, position, prospect.shift), count)
    return count


@helper
def _include(way: Way, position: int, count: int) -> int:
    if position == NONE or way.row[position] or way.moves[position] == NONE:
        return count
    way.positions[count], way.row[position] = position, count + 1
    return count + 1


class Tenders(NamedTuple):
    """The contexts to quote for."""

    sheets: Ints
    schedules: Floats  # by exit
    exit_at: Ints  # by sheet and gate; NONE where a contract can open
    has_wants: Bools  # by the same: whether a wanted try is in reach


@kernel
def quote(
    stock: Stock, valuation: Valuation, tenders: Tenders, quotes: Floats, plans: Ints
) -> None:
    """Write the best quote and plan, by context and gate."""
    for context, sheet in enumerate(tenders.sheets):
        schedule, best, chosen = tenders.schedules[context], quotes[context], plans[context]
        best[:], chosen[:] = valuation.floor, NO_PLAN
        for plan in range(stock.counts[sheet]):
            for gate, reward in enumerate(stock.rewards[plan, sheet]):
                ends = stock.ends[
                    stock.spans[plan, sheet, gate, 0] : stock.spans[plan, sheet, gate, 1]
                ]
                worth = (
                    _nearness(ends, schedule)
                    if valuation.explores
                    else _return(ends, schedule, reward, valuation)
                )
                if worth > best[gate]:
                    best[gate], chosen[gate] = worth, plan
        for gate, exit_ in enumerate(tenders.exit_at[sheet]):
            if exit_ != NONE:
                best[gate], chosen[gate] = schedule[exit_], NO_PLAN
            elif valuation.explores and tenders.has_wants[sheet, gate] and best[gate] <= IN_REACH:
                best[gate], chosen[gate] = IN_REACH, NO_PLAN
            elif not is_price(valuation, best[gate]):
                best[gate], chosen[gate] = valuation.floor, NO_PLAN


@helper
def _return(ends: Records, schedule: Floats, reward: float, valuation: Valuation) -> float:
    worth = reward
    for end in ends:
        worth += end.chance * schedule[end.exit]
    return charged(valuation, reward, worth)


@helper
def _nearness(ends: Records, schedule: Floats) -> float:
    """An explorer counts the contracts that it may take to reach an exit, up to a detour."""
    best = -np.inf
    for end in ends:
        best = max(best, schedule[end.exit] - min(1 / end.chance, DETOUR))
    return best
