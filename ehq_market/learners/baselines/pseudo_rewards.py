"""MAXQ's pseudo-rewards, written as `LeaveLeftRoom:row=0,col=2:10`.

The amount goes to the subtask whenever it ends in a state with those values. It sways the
subtask's choices, and its callers never see it. Amounts that apply to the same state add up.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from domains.errors import EhqError
from domains.hierarchy import Hierarchy
from domains.space import StateSpace, View
from ehq_market.learners.baselines.funnels import view_of


class PseudoReward(NamedTuple):
    subtask: int
    view: View  # the variables that it names
    state: int  # with their values, and 0 in the others
    amount: float


def pseudo_rewards(hierarchy: Hierarchy, words: list[str]) -> list[PseudoReward]:
    rewards = []
    for word in words:
        try:
            rewards.append(_read(hierarchy, word))
        except EhqError as error:
            raise EhqError(f"pseudo_reward {word!r}: {error}") from None
    return rewards


def most_of(space: StateSpace, rewards: Sequence[PseudoReward]) -> float:
    """The largest sum of them in one state, and at least 0."""
    named = [(each, space.state(each.state)) for each in rewards]
    # Any value that is not named is as good as another, so one past each that is will do.
    values = [{0} for _ in space.sizes]
    for each, state in named:
        for place in each.view:
            values[place] |= {state[place], (state[place] + 1) % space.sizes[place]}
    states = np.array(list(map(space.index, itertools.product(*values))))
    sums = sum(each.amount * (space.restrict(each.view, states) == each.state) for each in rewards)
    return float(np.max(sums, initial=0))


def _read(hierarchy: Hierarchy, word: str) -> PseudoReward:
    space, names = hierarchy.space, [node.name for node in hierarchy.subtasks]
    try:
        name, conditions, text = (part.strip() for part in word.rsplit(":", 2))
        amount = float(text)
        pairs = (each.split("=") for each in conditions.split(","))
        wanted = {variable.strip(): value.strip() for variable, value in pairs}
    except ValueError:
        raise EhqError("write it as SUBTASK:VARIABLE=VALUE,...:AMOUNT") from None
    if not math.isfinite(amount):
        raise EhqError("the amount must be finite")
    if name not in names[1:]:
        raise EhqError(f"no subtask below the root is named {name!r}; try {', '.join(names[1:])}")
    node, view = hierarchy.subtasks[names.index(name)], space.view(wanted, "it")
    if unseen := set(view) - set(view_of(hierarchy, node.first_job)):
        raise EhqError(f"{name} does not see {space.names[min(unseen)]}")
    values = (wanted.get(variable, "0") for variable in space.names)
    state = space.index(int(v) if v.isdecimal() else v for v in values)
    ends = [hierarchy.where_done(job, view) for job in node.jobs]
    ends += [hierarchy.where_exits(j, s, view) for j in node.jobs for s in range(len(node.slots))]
    if not any(state in states for states in ends):
        raise EhqError(f"{name} never ends there")
    return PseudoReward(names.index(name), view, state, amount)
