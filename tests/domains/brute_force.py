"""The control rules and the optimum again, as plainly as possible, to hold the solvers to.

A stack is a tuple of (job, exiting) frames. Nothing here is shared with `domains.exact`.
"""

from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import lil_array

from domains.table import ENDED

ROOT = ((0, False),)


@cache
def tables(hierarchy):
    """The conditions by job, state and slot."""
    cases = np.arange(hierarchy.jobs)[:, None], np.arange(len(hierarchy.space))
    return SimpleNamespace(
        done=hierarchy.done(*cases), child=hierarchy.child(*cases), exits=hierarchy.exits(*cases)
    )


def _live_starts(hierarchy, table):
    pairs = zip(table.starts.states.tolist(), table.starts.probability, strict=True)
    return {state: chance for state, chance in pairs if not hierarchy.done(0, state)}


def choices(hierarchy, table, stack, state):
    """For each allowed slot: (reward, discount, [(probability, next node or None)])."""
    job, found = stack[-1][0], {}
    for slot, child in enumerate(tables(hierarchy).child[job, state].tolist()):
        after = (*stack[:-1], (job, bool(tables(hierarchy).exits[job, state, slot])))
        if child >= len(hierarchy.actions):
            callee = (child - len(hierarchy.actions), False)
            found[slot] = (0.0, 1.0, [(1.0, ((*after, callee), state))])
        elif child >= 0:
            while after[-1][1]:
                after = after[:-1]
            site = state * len(hierarchy.actions) + child
            span = slice(table.first[site], table.first[site + 1])
            nodes = [_returned(hierarchy, after, each) for each in table.next_state[span].tolist()]
            chances = table.probability[span]
            outcomes = list(zip(chances, nodes, strict=True))
            found[slot] = (chances @ table.reward[span], hierarchy.discount, outcomes)
    return found


def _returned(hierarchy, stack, state):
    while (
        state != ENDED and stack and (stack[-1][1] or tables(hierarchy).done[stack[-1][0], state])
    ):
        stack = stack[:-1]
    return (stack, state) if state != ENDED and stack else None


def explore(hierarchy, table):
    queue = [(ROOT, state) for state in np.flatnonzero(~tables(hierarchy).done[0]).tolist()]
    graph = {}
    for node in queue:
        if node is not None and node not in graph:
            graph[node] = choices(hierarchy, table, *node)
            queue += [to for _, _, outcomes in graph[node].values() for _, to in outcomes]
    return graph


def _safe(graph, discounted):
    """Strike out the nodes that cannot finish, and the slots that risk them, until none is left."""
    while True:
        able, before = {None}, 0
        while len(able) > before:
            before = len(able)
            for node, slots in graph.items():
                if any(discounted or to in able for *_, out in slots.values() for _, to in out):
                    able.add(node)
        if len(able) > len(graph):
            return graph
        graph = {
            node: {slot: it for slot, it in slots.items() if all(to in able for _, to in it[2])}
            for node, slots in graph.items()
            if node in able
        }


def optimal_values(hierarchy, table):
    """The root's values, as the least solution of v >= r + P v."""
    graph = _safe(explore(hierarchy, table), hierarchy.discount < 1)
    index = {node: place for place, node in enumerate(graph)}
    rows = [(node, *choice) for node, slots in graph.items() for choice in slots.values()]
    matrix = lil_array((len(rows), len(index)))
    for row, (node, _, discount, outcomes) in enumerate(rows):
        matrix[row, index[node]] -= 1
        for chance, to in outcomes:
            if to is not None:
                matrix[row, index[to]] += discount * chance
    least = linprog(np.ones(len(index)), matrix, [-row[1] for row in rows], bounds=(None, None)).x
    values = np.where(tables(hierarchy).done[0], 0, -np.inf)
    for (stack, state), place in index.items():
        if stack == ROOT:
            values[state] = least[place]
    return values


def value_of_first_steps(hierarchy, table, slots, steps):
    """The value of picking `slots[job, state]`, which must be allowed."""
    starts = _live_starts(hierarchy, table)
    mass, total = {(ROOT, state): starts[state] for state in starts}, 0.0
    for _ in range(steps):
        pending, mass = list(mass.items()), {}
        for (stack, state), weight in pending:
            job = stack[-1][0]
            reward, discount, outcomes = choices(hierarchy, table, stack, state)[slots[job, state]]
            total += weight * reward
            for chance, to in outcomes:
                if tables(hierarchy).child[job, state, slots[job, state]] >= len(hierarchy.actions):
                    pending.append((to, weight))
                elif to is not None:
                    mass[to] = mass.get(to, 0.0) + weight * chance * discount
    return total


def best_of_first_steps(hierarchy, table, steps):
    """The most that can be earned from the start, by recursion over every choice."""

    @cache
    def best(node, left):
        if node is None or left == 0:
            return 0.0
        (stack, state), worths = node, [-np.inf]
        for slot, (reward, discount, outcomes) in choices(hierarchy, table, *node).items():
            takes_a_step = int(
                tables(hierarchy).child[stack[-1][0], state, slot] < len(hierarchy.actions)
            )
            onward = sum(chance * best(to, left - takes_a_step) for chance, to in outcomes)
            worths.append(reward + discount * onward)
        return max(worths)

    starts = _live_starts(hierarchy, table)
    return sum(starts[state] * best((ROOT, state), steps) for state in starts)
