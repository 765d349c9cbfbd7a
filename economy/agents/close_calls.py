"""Under chance, the entries whose estimates matter are tried most.

An entry is a *close call* if, on some line, it is the best choice or within its own error of the
best. That error is taken to be the range of what it can lead to, over the root of its tries. An
action that tends to leave the state as it was is repeated, and its error counts each time.
"""

import numpy as np

from domains.arrays import Bools, Floats, Records, helper, kernel
from economy.agents.entries import ENDS, NONE, machine_reward, position_after
from economy.agents.valuing import Beliefs, choice_value, is_price
from economy.protocol.messages import ACT


@kernel
def mark_close_calls(greedy: Beliefs, values: Floats, actions: Records, is_close: Bools) -> None:
    terms, is_close[:] = greedy.terms, False
    for line in range(len(values)):
        position = line % terms.width
        first = line - position
        if terms.is_exit[line] or not is_price(greedy.valuation, values[line]):
            continue
        for slot, choice in enumerate(terms.choices[line]):
            if choice.kind == ACT:
                entry = greedy.entries.at[position, choice.target]
                spread, stays = _range_and_stays(greedy, values[first:], position, entry)
                gap = values[line] - choice_value(greedy, values[first:], first, position, slot)
                error = (spread + actions[choice.target].spread) / np.sqrt(
                    greedy.tries[entry].tries
                )
                is_close[entry] |= max(gap, 0) * (1 - terms.discount * stays) < error


@helper
def _range_and_stays(
    greedy: Beliefs, values: Floats, position: int, entry: int
) -> tuple[float, float]:
    """The range of the outcomes' values, and the chance that the position stays the same."""
    span, least, most, stays = greedy.forecast.spans[entry], np.inf, -np.inf, 0.0
    for prospect in greedy.forecast.prospects[span.first : span.stop]:
        value = prospect.reward
        if prospect.shift != ENDS:
            reached = position_after(greedy.terms, position, prospect.shift)
            stays += prospect.chance * (reached == position)
            value += machine_reward(greedy.terms, position, prospect.shift)
            value += greedy.terms.discount * (
                greedy.valuation.floor if reached == NONE else values[reached]
            )
        least, most = min(least, value), max(most, value)
    return most - least, stays
