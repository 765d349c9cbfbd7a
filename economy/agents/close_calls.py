"""Under chance, the entries whose estimates matter are tried most.

An entry is a *close call* if, on some line, it is the best choice or within its own error of the
best. That error is taken to be the range of what it can lead to, over the root of its tries.
"""

import numpy as np

from domains.arrays import Bools, Records, helper, kernel
from economy.agents.entries import ENDS
from economy.agents.planning import Workspace, choice_value, is_price
from economy.protocol.messages import ACT


@kernel
def mark_close_calls(greedy: Workspace, actions: Records, is_close: Bools) -> None:
    terms, values, is_close[:] = greedy.terms, greedy.plan.value, False
    for line in range(len(values)):
        position = line % terms.width
        if terms.is_exit[line] or not is_price(greedy.valuation, values[line]):
            continue
        for slot, choice in enumerate(terms.choices[line]):
            if choice.kind == ACT:
                entry = greedy.entries.at[position, choice.target]
                origin = line - position + terms.seen[position]
                spread = _range(greedy, origin, entry) + actions[choice.target].spread
                gap = max(values[line] - choice_value(greedy, line, position, slot), 0)
                is_close[entry] |= gap * np.sqrt(greedy.tries[entry].tries) < spread


@helper
def _range(greedy: Workspace, origin: int, entry: int) -> float:
    span, least, most = greedy.forecast.spans[entry], np.inf, -np.inf
    for prospect in greedy.forecast.prospects[span.first : span.stop]:
        value = prospect.reward
        if prospect.shift != ENDS:
            value += greedy.terms.discount * greedy.plan.value[origin + prospect.shift]
        least, most = min(least, value), max(most, value)
    return most - least
