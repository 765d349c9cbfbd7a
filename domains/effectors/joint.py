"""A task for several effectors as an ordinary one, which lists every joint action."""

import itertools
from collections import defaultdict
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from domains.arrays import Floats, Ints, allocating, helper
from domains.domain import Domain
from domains.effector_table import IDLE, EffectorTable
from domains.effectors.tick import OUTCOME, first_states, write_outcomes
from domains.errors import DomainError, TooLarge
from domains.space import MAX_LISTED, State, StateSpace
from domains.subtask import Subtask
from domains.table import ENDED, Columns, ListedStep, Table

MAX_OUTCOMES, MAX_ACTIONS = 12_000_000, 4096
IDLE_NAME = "(idle)"


class Numbering(NamedTuple):
    """A joint state has a digit for the shared variables, and then one for each effector's own."""

    shared: Ints  # by digit: that part of a state
    own: Ints
    shared_digit: Ints  # by state
    own_digit: Ints


_made = WeakKeyDictionary[Domain, Domain]()


def joint_task(domain: Domain) -> Domain:
    """A domain with no effectors is its own."""
    if domain.effectors is not None and domain not in _made:
        _made[domain] = _listed(domain)
    return _made.get(domain, domain)


def _listed(domain: Domain) -> Domain:
    rules, table, space = domain.hierarchy.effectors, domain.table, domain.space
    assert rules is not None and table is not None
    own, count = tuple(np.flatnonzero(rules.is_own).tolist()), len(rules.starts)
    shared, choices = space.outside(own), [IDLE_NAME, *domain.actions]
    states, actions = space.size(shared) * space.size(own) ** count, len(choices) ** count
    too_large = TooLarge(
        f"the joint task of {count} effectors has {states:,} states and {actions:,} actions, "
        "which is too large to list"
    )
    if states > MAX_LISTED or actions > MAX_ACTIONS or states * actions > MAX_OUTCOMES:
        raise too_large
    digits = (space.project(view, np.arange(len(space))) for view in (shared, own))
    numbering = Numbering(space.embed(shared), space.embed(own), *digits)
    joint_actions = np.array(list(itertools.product(range(IDLE, table.actions), repeat=count)))
    room = min(states * actions * int(np.diff(table.first).max()) ** count, MAX_OUTCOMES)
    columns = Columns(*_columns(table, rules, numbering, states, joint_actions, room))
    if not len(columns.first):
        raise too_large
    parts = [(place, "") for place in shared]
    parts += [(place, f"_{effector}") for effector in range(count) for place in own]
    variables = {
        space.names[place] + suffix: space.labels.get(space.names[place], space.sizes[place])
        for place, suffix in parts
    }
    names = [", ".join(each) for each in itertools.product(choices, repeat=count)]
    if len(variables) < len(parts):
        raise DomainError("a shared variable is named like an effector's own: rename it")
    joint_space, starts = StateSpace.of(variables), defaultdict[State, float](float)
    for firsts, chance in zip(
        first_states(rules, table.starts.states), table.starts[1], strict=True
    ):
        starts[joint_space.state(_number(numbering, firsts))] += chance

    def is_over(s: State) -> bool:
        return bool(rules.is_over[sum(s[n] * space.strides[at] for n, at in enumerate(shared))])

    return Domain(
        name=domain.name,
        variables=variables,
        actions=names,
        step=ListedStep(joint_space, names, columns),
        start=starts,
        root=Subtask("Root", names, until=is_over),
        discount=domain.discount,
        step_limit=domain.step_limit,
    )


@helper
def _number(numbering: Numbering, states: Ints) -> int:
    number: int = numbering.shared_digit[states[0]]
    for state in states:
        number = number * len(numbering.own) + numbering.own_digit[state]
    return number


@allocating
def _columns(
    table: Table, rules: EffectorTable, numbering: Numbering, states: int, actions: Ints, room: int
) -> tuple[Ints, Floats, Ints, Floats]:
    """All are empty if the outcomes do not fit."""
    count, base, used = actions.shape[1], len(numbering.own), 0
    first, reached = np.zeros(states * len(actions) + 1, np.int64), np.zeros(room, np.int64)
    chances, rewards, before = np.zeros(room), np.zeros(room), np.zeros(count, np.int64)
    found, draws = np.zeros(MAX_ACTIONS, OUTCOME), np.zeros((2, count))
    after = np.zeros((len(found), count), np.int64)
    for state in range(states):
        for effector in range(count):
            digit = state // base ** (count - 1 - effector) % base
            before[effector] = numbering.shared[state // base**count] + numbering.own[digit]
        for action in range(len(actions)):
            size = write_outcomes(table, rules, before, actions[action], draws, found, after)
            if size > min(len(found), room - used):
                return first[:0], chances[:0], reached[:0], rewards[:0]
            for place in range(size):
                has_ended = after[place, 0] == ENDED
                reached[used] = ENDED if has_ended else _number(numbering, after[place])
                chances[used], rewards[used] = found[place].probability, found[place].reward
                used += 1
            first[state * len(actions) + action + 1] = used
    return first, chances[:used], reached[:used], rewards[:used]
