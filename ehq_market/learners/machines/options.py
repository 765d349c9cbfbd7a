"""What each table of a learner is for, and the hierarchy that `hrm` follows."""

from dataclasses import replace

import numpy as np

from domains.arrays import Bools, Ints
from domains.diagrams import Diagrams
from domains.hierarchy import FORBIDDEN, Conditions, Hierarchy, Node
from domains.machine_table import MachineTable

NO_AIM = -1


def stages_of(is_live: Bools) -> Ints:
    """As `options_of`, for `crm`: one table for each machine state, with no aim of its own."""
    states = np.flatnonzero(is_live)
    return np.column_stack([states, np.full_like(states, NO_AIM)])


def options_of(machine: MachineTable, is_live: Bools) -> Ints:
    """A row for each option: its machine state, and the one that it aims for. None aims to end the
    episode for nothing, if it can aim for anything else."""
    options = []
    for state in np.flatnonzero(is_live).tolist():
        following, rewards = machine.following[state], machine.reward[state]
        useful = set(following[is_live[following] | (rewards > 0)].tolist()) - {state}
        aims = useful or set(following.tolist()) - {state} or {state}
        options += [(state, aim) for aim in sorted(aims)]
    return np.array(options, np.int64).reshape(-1, 2)


def option_hierarchy(hierarchy: Hierarchy, options: Ints) -> Hierarchy:
    """Root picks among the options of the machine's state. Each runs until that state changes."""
    space, actions = hierarchy.space, len(hierarchy.actions)
    diagrams, place, names = Diagrams(space), len(space.names) - 1, space.labels[space.names[-1]]
    states = range(len(names))
    codes = [(actions + 1 + np.flatnonzero(options[:, 0] == u)).tolist() for u in states]
    widest = max(map(len, codes))
    slots = range(max(widest, actions))
    done = [is_over := diagrams.unpacked(hierarchy.conditions.nodes, hierarchy.conditions.done[0])]
    calls = (tuple([*own[slot:], FORBIDDEN][0] for own in codes) for slot in slots)
    child = [diagrams.either(is_over, FORBIDDEN, diagrams.branch(place, each)) for each in calls]
    for state, _ in options.tolist():
        has_left = diagrams.branch(place, tuple(other != state for other in states))
        done.append(diagrams.either(has_left, True, is_over))
        child += [
            diagrams.either(done[-1], FORBIDDEN, a) if a < actions else FORBIDDEN for a in slots
        ]
    labels = tuple(f"{names[state]} > {names[aim]}" for state, aim in options)
    subtasks = (
        Node("Root", space.whole, ("Option",) * widest, (), (1,), 0),
        Node("Option", space.whole, hierarchy.actions, labels, (), 1),
    )
    conditions = Conditions.of(diagrams, done, child, [False] * len(child))
    return replace(hierarchy, subtasks=subtasks, conditions=conditions)
