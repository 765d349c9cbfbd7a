"""Which guesses, if they were wrong, would hide a better way.

Greedy play tests a guess that an action works, but never a guess that it does not: a door in what
seems to be a wall stays hidden. So an untried entry is a possible *shortcut* if its action's usual
effect would there beat the greedy plan, and explorers go to those first.
"""

import numpy as np

from domains.arrays import Bools, Floats, Ints, Records, helper, kernel
from economy.agents.entries import ENDS, NONE, Entries, machine_reward, members, position_after
from economy.agents.experience import Experience, own_tries
from economy.agents.valuing import Beliefs, is_price, tolerance
from economy.protocol.messages import ACT

USUAL = np.dtype([("entry", np.int64), ("shift", np.int64), ("reward", np.float64)])


def shortcuts(greedy: Beliefs, values: Floats, experience: Experience) -> Bools:
    """By entry."""
    usual, found = np.zeros(len(experience.actions), USUAL), np.zeros(len(greedy.tries), np.bool_)
    _mark(greedy, values, experience, usual, found)
    return found


@kernel
def _mark(
    greedy: Beliefs, values: Floats, experience: Experience, usual: Records, found: Bools
) -> None:
    terms, entries = greedy.terms, greedy.entries
    for action in range(len(usual)):
        _vote(experience, members(entries.by_action, action), usual[action:])
    for line in range(len(values)):
        position = line % terms.width
        for choice in terms.choices[line]:
            if choice.kind != ACT:
                continue
            entry, effect = entries.at[position, choice.target], usual[choice.target]
            if own_tries(greedy.tries[entry]) or not _fits(
                entries, effect.entry, effect.shift, entry
            ):
                continue
            reached = position_after(terms, position, effect.shift)
            if reached != NONE and is_price(greedy.valuation, values[line - position + reached]):
                worth = effect.reward + machine_reward(terms, position, effect.shift)
                worth += terms.discount * values[line - position + reached]
                found[entry] |= worth > values[line] + 4 * tolerance(greedy.valuation, worth)


@helper
def _vote(experience: Experience, own: Ints, into: Records) -> None:
    """Write the shift of most of an action's tries, if one has a majority (Boyer and Moore)."""
    usual, lead = into[0], 0
    for entry in own:
        place = experience.entries[entry].outcome
        while place != NONE:
            outcome = experience.outcomes[place]
            lead += outcome.count if outcome.shift == usual.shift else -outcome.count
            if lead < 0:
                usual.entry, usual.shift, usual.reward, lead = (
                    entry,
                    outcome.shift,
                    outcome.reward,
                    -lead,
                )
            place = outcome.next


@helper
def _fits(entries: Entries, origin: int, shift: int, entry: int) -> bool:
    """Whether a shift from one entry would, at another, keep every variable in range."""
    if shift in (0, ENDS):
        return False
    reached = entries.state[origin] + shift
    for variable, size in enumerate(entries.sizes):
        change = reached // entries.strides[variable] % size - entries.values[origin, variable]
        if not 0 <= entries.values[entry, variable] + change < size:
            return False
    return True
