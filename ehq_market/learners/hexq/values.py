"""HEXQ's decomposed value function (equations 1 and 2), and the search that puts it together.

    V_m(s) = max over options a of  V_a(s) + E_m(place of s, a)

E is what follows option `a`, starting with the reward of the action that completes it. V_a is 0 for
an action, and below the depth at which the search stops (section 4).

Actions and subtasks are numbered together as *nodes*, from the bottom up, so the root is the last.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints, Record, Records, helper, kernel
from economy.learning.snapshots import Saved
from ehq_market.learners.hexq.layers import INSIDE, Layer

NO_SLOT = -1

LAYER = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("first_slot", "slots", "first_subtask", "subtasks"),  # nodes
            *("mdps", "places", "columns"),  # the shape of its table
            *("first_entry", "first_place", "first_pair"),
        )
    ]
)
NODE = np.dtype(
    [
        *((name, np.int64) for name in ("mdp", "block", "column", "forced")),
        ("choice", np.int64),  # these two are as of the last search
        ("value", np.float64),
    ]
)


class Values(NamedTuple):
    layers: Records
    nodes: Records
    place: Ints  # (layers, states)
    block: Ints  # by place, layer after layer
    owner: Ints  # by (place, slot), layer after layer
    e: Saved[Floats]  # by (MDP, place, column), layer after layer
    depth: int
    # A search that stops short sees real differences as ties. Noise in E must not break those, or
    # the choice among equal lifts would change on every floor: the first within `tie` is taken.
    tie: float = 0.0


def blank_values(layers: Sequence[Layer], depth: int | None = None, initial: float = 0.0) -> Values:
    actions = layers[0].owner.shape[1]
    spans = np.zeros(len(layers), LAYER)
    spans["places"], spans["slots"] = np.transpose([layer.owner.shape for layer in layers])
    spans["subtasks"] = [len(layer.mdp) for layer in layers]
    spans["mdps"] = [layer.mdp.max() + 1 for layer in layers]
    spans["columns"] = [actions, *(layer.column.max() + 1 for layer in layers[:-1])]
    entries = spans["mdps"] * spans["places"] * spans["columns"]
    sizes = {"slot": spans["slots"], "entry": entries, "place": spans["places"]}
    for name, size in (sizes | {"pair": spans["places"] * spans["slots"]}).items():
        spans[f"first_{name}"] = np.cumsum(size) - size
    spans["first_subtask"] = spans["first_slot"] + spans["slots"]
    nodes = np.zeros(actions + spans["subtasks"].sum(), NODE)
    nodes["column"][:actions] = np.arange(actions)
    for name in ("mdp", "block", "column", "forced"):
        nodes[name][actions:] = np.concatenate([getattr(layer, name) for layer in layers])
    return Values(
        spans,
        nodes,
        place=np.array([layer.level.place for layer in layers], np.int32),
        block=np.concatenate([layer.level.block for layer in layers]),
        owner=np.concatenate([layer.owner.ravel() for layer in layers]),
        e=np.full(entries.sum(), initial),
        depth=len(layers) - 1 if depth is None else min(depth, len(layers) - 1),
    )


def lookups(values: Values) -> int:
    """The leaves of the search trees that lead from the root to one action, as the paper counts.

    `search` needs fewer, as it values each subtask once however many paths lead to it.
    """
    columns, span = values.layers["columns"].tolist(), values.depth + 1
    return sum(math.prod(columns[low : low + span]) for low in range(len(columns) - span + 1))


@helper
def pair_at(values: Values, height: int, state: int, slot: int) -> int:
    layer = values.layers[height]
    return int(layer.first_pair + values.place[height, state] * layer.slots + slot)


@helper
def entry_at(values: Values, layer: Record, mdp: int, place: int, slot: int) -> int:
    column = values.nodes[layer.first_slot + slot].column
    return int(layer.first_entry + (mdp * layer.places + place) * layer.columns + column)


@helper
def search(values: Values, top: int, state: int) -> None:
    """Give every subtask of layer `top` its value and its best slot in this state."""
    bottom = max(0, top - values.depth)
    tie = values.tie if bottom else 0.0
    for height in range(bottom, top + 1):
        for subtask in range(values.layers[height].subtasks):
            _value(values, height, subtask, state, height > bottom, tie)


@helper
def _value(
    values: Values, height: int, subtask: int, state: int, looks_below: bool, tie: float
) -> None:
    layer, place = values.layers[height], values.place[height, state]
    node = values.nodes[layer.first_subtask + subtask]
    node.value, node.choice, chosen = -np.inf, NO_SLOT, -np.inf
    if values.block[layer.first_place + place] != node.block:
        return
    for slot in range(layer.slots):
        owner = values.owner[pair_at(values, height, state, slot)]
        worth = values.nodes[layer.first_slot + slot].value if looks_below else 0.0
        if owner == INSIDE:
            worth += values.e[entry_at(values, layer, node.mdp, place, slot)]
        elif owner != subtask:
            continue
        elif node.forced:
            node.value, node.choice = worth, slot
            return
        node.value = max(node.value, worth)
        if worth > chosen + tie:
            node.choice, chosen = slot, worth


@kernel
def greedy_action(values: Values, state: int) -> int:
    """Choose afresh from the root down. NO_SLOT if nothing is known to lead anywhere."""
    slot = 0
    for height in range(len(values.layers) - 1, -1, -1):
        search(values, height, state)
        slot = values.nodes[values.layers[height].first_subtask + slot].choice
        if slot == NO_SLOT:
            break
    return slot


@kernel
def greedy_choices(values: Values, height: int, states: Ints, choices: Ints) -> None:
    """Fill `choices`, which is by (subtask of the layer, one of the states)."""
    for line, state in enumerate(states):
        search(values, height, state)
        for subtask in range(len(choices)):
            node = values.nodes[values.layers[height].first_subtask + subtask]
            choices[subtask, line] = node.choice
