"""The subtasks that a decomposition calls for, with two of the paper's approximations.

Without them each exit is a subtask, and subtasks share an MDP when they differ only in the action
that completes them.

* *Merged exit states* (section 5): subtasks share an MDP if their exits agree in place at their own
  level and `merge_depth` more.
* *Combined exits* (section 6): exits by the same option become one choice for the caller, if they
  do the same to the higher variables and to `combine_depth` levels from their own down.
"""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, Records
from domains.hierarchy import FORBIDDEN, Conditions, Hierarchy, Node
from domains.space import StateSpace
from domains.table import ENDED
from ehq_market.learners.hexq.discovery import Discovery
from ehq_market.learners.hexq.levels import Level, options_taken

INSIDE, BARRED = -1, -2


class Coarseness(NamedTuple):
    """None leaves an approximation off."""

    search_depth: int | None = None
    merge_depth: int | None = None
    combine_depth: int | None = None
    combine_doors: bool = False  # keep only the surest of the actions that lead out the same way


class Layer(NamedTuple):
    """The subtasks of one level. Their *slots* are the subtasks below, or the actions."""

    level: Level
    owner: Ints  # (places, slots): the subtask that this completes, or INSIDE or BARRED
    # The rest are by subtask.
    exit: Ints  # its first; the root has none
    block: Ints
    mdp: Ints
    column: Ints  # in the caller's table
    forced: Bools  # whether its MDP serves other exit states too, so that it must leave at its own


def layers_of(discovery: Discovery, coarseness: Coarseness | None = None) -> list[Layer]:
    """The lowest layer first."""
    coarseness = coarseness or Coarseness()
    slot_of: Ints = np.arange(discovery.samples.actions)  # by option
    # By slot: its exit's place at each level.
    paths: list[tuple[Hashable, ...]] = [()] * len(slot_of)
    layers = []
    for height, level in enumerate(discovery.levels[:-1]):
        exits, slots = level.exits, slot_of[level.exits["option"]]
        kind, is_kept = _kinds(discovery, height, slots, coarseness)
        is_kept &= slots != BARRED
        # As in the paper, combined exits share an MDP only at the bottom. Higher up each place
        # keeps its own subtask, and the caller takes the one that is worth most.
        keys = kind if height == 0 else _distinct(zip(exits["place"], slots, strict=True))
        subtask_of = np.full(len(exits), BARRED)
        subtask_of[is_kept] = _distinct(keys[is_kept])
        owner = _owners(level, slot_of)
        owner[exits["place"][slots >= 0], slots[slots >= 0]] = subtask_of[slots >= 0]
        members = [np.flatnonzero(subtask_of == each) for each in range(subtask_of.max() + 1)]
        first = np.array([each[0] for each in members])
        paths = [(frozenset(exits["place"][each]), *paths[slots[each[0]]]) for each in members]
        kept = None if coarseness.merge_depth is None else coarseness.merge_depth + 1
        mdp = _distinct(path[:kept] for path in paths)
        forced = np.bincount(mdp[np.unique(_distinct(paths), return_index=True)[1]])[mdp] > 1
        block = level.block[exits["place"][first]]
        layers.append(Layer(level, owner, first, block, mdp, _distinct(kind[first]), forced))
        slot_of = subtask_of
    top, root = discovery.levels[-1], np.zeros(1, np.int64)
    return [*layers, Layer(top, _owners(top, slot_of), root, root, root, root, root > 0)]


def hierarchy_of(layers: Sequence[Layer], given: Hierarchy) -> Hierarchy:
    """The layers as a hierarchy. Of the given one it keeps only where the episode ends."""
    space, actions = given.space, given.actions
    firsts = np.cumsum([0, *(len(layer.mdp) for layer in reversed(layers))])[::-1].tolist()
    shape = (firsts[0], len(space), max(layer.owner.shape[1] for layer in layers))
    done, exits = np.zeros(shape[:2], np.bool_), np.zeros(shape, np.bool_)
    child, done[0] = np.full(shape, FORBIDDEN, np.int16), given.done(0, np.arange(shape[1]))
    nodes: list[Node] = []
    slots, children = actions, np.arange(len(actions))
    for height, layer in enumerate(layers):
        level, first, is_top = layer.level, firsts[height + 1], height == len(layers) - 1
        owner, block = layer.owner[level.place], level.block[level.place]
        for subtask, job in enumerate(range(first, firsts[height])):
            exits[job, :, : len(slots)] = leaves = owner == subtask
            can_run = (block == layer.block[subtask]) & ~done[job]
            allowed = can_run[:, None] & (leaves | (owner == INSIDE))
            child[job, :, : len(slots)] = np.where(allowed, children, FORBIDDEN)
        name = "Root" if is_top else f"Level{height + 1}"
        labels = () if is_top else exit_labels(level, space, actions)
        arguments = tuple(labels[exit] for exit in layer.exit if labels)
        callees = (len(layers) - height,) if height else ()
        nodes.insert(0, Node(name, level.view, slots, arguments, callees, first))
        slots = tuple(f"{name}({argument})" for argument in arguments)
        children = len(actions) + np.arange(first, firsts[height])
    return dataclasses.replace(
        given,
        action_views=(nodes[0].view,) * len(actions),
        subtasks=tuple(nodes),
        conditions=Conditions.of_tables(space, done, child, exits & (child != FORBIDDEN)),
    )


def exit_labels(level: Level, space: StateSpace, actions: Sequence[str]) -> tuple[str, ...]:
    pairs = level.exits[["state", "action"]].tolist()
    return tuple(f"{space.describe(state, level.view)}: {actions[each]}" for state, each in pairs)


def _owners(level: Level, slot_of: Ints) -> Ints:
    owner = np.full((len(level.offered), slot_of.max() + 1), BARRED)
    owner[:, slot_of[slot_of >= 0]] = np.where(level.offered[:, slot_of >= 0], INSIDE, BARRED)
    return owner


def _distinct(keys: Iterable[Hashable]) -> Ints:
    """Number the keys in the order first met."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _kinds(
    discovery: Discovery, height: int, slots: Ints, coarseness: Coarseness
) -> tuple[Ints, Bools]:
    """A number for each exit, equal for those that are combined; and whether it is kept."""
    level, outcomes = discovery.levels[height], discovery.samples.outcomes
    kind, is_kept = np.arange(len(slots)), np.ones(len(slots), np.bool_)
    if coarseness.combine_depth is None:
        return kind, is_kept
    taken = options_taken(discovery.levels[: height + 1], outcomes)
    effects = [
        _Effect(discovery, height, coarseness.combine_depth, outcomes[taken == exit])
        for exit in range(len(slots))
    ]
    places = level.exits["place"]
    for exit in sorted(range(len(slots)), key=lambda exit: -effects[exit].sureness):
        for other in np.flatnonzero((kind == np.arange(len(kind))) & is_kept):
            is_twin = slots[other] == slots[exit] and other < exit
            is_door = coarseness.combine_doors and places[other] == places[exit]
            is_door &= effects[other].sureness > effects[exit].sureness
            same_block = level.block[places[other]] == level.block[places[exit]]
            if (is_twin or is_door) and same_block and effects[exit].matches(effects[other]):
                kind[exit], is_kept[exit] = other, is_twin
                break
    return kind, is_kept


class _Effect:
    """What an exit has been seen to do: shifts of the higher variables, and the rewards."""

    def __init__(self, discovery: Discovery, height: int, depth: int, rows: Records) -> None:
        space, levels = discovery.domain.space, discovery.levels
        higher = space.outside(levels[height].view)
        finer = [each for level in levels[: height + 1][::-1][:depth] for each in level.variables]
        context, has_ended = space.restrict(higher, rows["state"]), rows["next"] == ENDED
        shift = np.where(has_ended, len(space), space.restrict(higher, rows["next"]) - context)
        detail = np.where(has_ended, 0, space.restrict(tuple(sorted(finer)), rows["next"]))
        results = list(zip(shift.tolist(), detail.tolist(), rows["grade"].tolist(), strict=True))
        self.results = set(results)
        is_exact = not discovery.samples.stochastic[rows["action"]].any()
        self.by_context = dict(zip(context.tolist(), results, strict=True)) if is_exact else {}
        self.sureness = float(np.average(shift != 0, weights=rows["count"]))

    def matches(self, other: _Effect) -> bool:
        shared = self.by_context.keys() & other.by_context.keys()
        agree = all(self.by_context[each] == other.by_context[each] for each in shared)
        return agree and self.results == other.results
