"""MAXQ's pseudo-rewards, written as `LeaveLeftRoom:row=0,col=2:10`.

The amount goes to the subtask whenever it ends in a state with those values. It sways the
subtask's choices, and its callers never see it. Amounts that apply to the same state add up.
"""

import math

import numpy as np

from domains.arrays import Floats
from domains.errors import EhqError
from domains.hierarchy import Hierarchy
from ehq_market.learners.baselines.funnels import view_of


def pseudo_rewards(hierarchy: Hierarchy, words: list[str]) -> dict[int, Floats]:
    """For each subtask that has any, its pseudo-reward in each state."""
    rewards: dict[int, Floats] = {}
    for word in words:
        try:
            subtask, amounts = _read(hierarchy, word)
        except EhqError as error:
            raise EhqError(f"pseudo_reward {word!r}: {error}") from None
        rewards[subtask] = rewards.get(subtask, 0) + amounts
    return rewards


def _read(hierarchy: Hierarchy, word: str) -> tuple[int, Floats]:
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
    jobs, view = hierarchy.subtasks[names.index(name)].jobs, space.view(wanted, "it")
    if unseen := set(view) - set(view_of(hierarchy, jobs[0])):
        raise EhqError(f"{name} does not see {space.names[min(unseen)]}")
    values = (wanted.get(variable, "0") for variable in space.names)
    states, rows = np.arange(len(space)), np.array(jobs)[:, None]
    wanted_state = space.index(int(v) if v.isdecimal() else v for v in values)
    matches = space.restrict(view, states) == wanted_state
    ends = hierarchy.done(rows, states).any(axis=0) | hierarchy.exits(rows, states).any(axis=(0, 2))
    if not (matches & ends).any():
        raise EhqError(f"{name} never ends there")
    return names.index(name), np.where(matches, amount, 0.0)
