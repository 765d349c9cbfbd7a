"""Tell a new market's planners of the steps already taken, so that none has to be taken again.

Each step goes to the agents of the one subtask that would have taken it. They hear of it in their
own view, and of no other step.
"""

import numpy as np

from domains.arrays import Ints, Records
from domains.table import ENDED
from economy.protocol.messages import NOWHERE, STEP, Notice
from economy.protocol.rules import roster
from economy.runtime import Blueprint, Economy
from ehq_market.learners.hexq.discovery import Discovery
from ehq_market.learners.hexq.levels import heights_of

BRIEFED = 4  # of each population; the rest learn in their own terms, when those come


def brief(economy: Economy, blueprint: Blueprint, discovery: Discovery) -> None:
    hierarchy, steps = blueprint.contexts.hierarchy, discovery.samples.as_steps()
    subtask_of = len(discovery.levels) - 1 - heights_of(discovery.levels, steps)
    members = roster(hierarchy, blueprint.rules)
    notices: dict[int, Notice] = {}
    for subtask, node in enumerate(hierarchy.subtasks):
        view = hierarchy.space.project(node.view, np.arange(len(hierarchy.space)))
        heard = _in_view(steps[subtask_of == subtask], view)
        seats = [each.seat for each in members if each.subtask == subtask][:BRIEFED]
        notices |= dict.fromkeys(seats, Notice(0, discovery.samples.scale, shared_experience=heard))
    economy.tell(notices)


def _in_view(steps: Records, view: Ints) -> Records:
    heard = np.zeros(len(steps), STEP)
    heard["state"], heard["action"] = view[steps["state"]], steps["action"]
    heard["next_state"] = np.where(steps["next"] == ENDED, NOWHERE, view[steps["next"]])
    heard["reward"], heard["times"] = steps["reward"], 1
    return heard
