"""Guess what an action does in each of its entries, from all that it has done in any.

An outcome has *parts*: whether the episode ends, the effect on each variable, and the reward. A
tree predicts each part from the variables that the action declares and the parts before it. So a
wall that was met with one tank of fuel is expected with every other.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints, allocating
from economy.agents.entries import ENDS, NONE, Entries, members
from economy.agents.experience import Experience
from economy.agents.trees import Tree, fit, leaf_of

MAX_CLASSES = 32  # of one part; the rarest beyond these are lumped together
LEAST_CHANCE = 0.001  # of an outcome that is worth listing
LEAST_LISTED = 0.5  # of the chance: a few outcomes of very many are no sample of them
LEAST_SUPPORT = 3  # samples in a leaf, below which it is no ground for a guess
UNCHANGED = np.inf  # an effect


class Part(NamedTuple):
    tree: Tree
    labels: Floats  # by class
    is_shift: bool  # whether an effect is added to the variable, or replaces it


class Guesses(NamedTuple):
    """Those of the nth entry run from `first[n]` to `first[n + 1]`."""

    first: Ints
    shift: Ints
    chance: Floats
    reward: Floats
    pooled: int  # the entries that they rest on; 0 if they yield to any try of an entry's own

    @classmethod
    def none(cls, entries: int) -> Guesses:
        first = np.zeros(entries + 1, np.int64)
        return cls(first, first[:0], np.zeros(0), np.zeros(0), 0)


@allocating
def guess(entries: Entries, experience: Experience, action: int) -> Guesses:
    own = members(entries.by_action, action)
    variables = np.flatnonzero(entries.declares[action])
    origins, places = _samples(experience, own)
    if not len(places):
        return Guesses(np.zeros(len(own) + 1, np.int64), places, np.zeros(0), np.zeros(0), 0)
    tried = 1 + np.count_nonzero(origins[1:] != origins[:-1])
    has_chance = bool(experience.actions[action].stochastic or tried < len(origins))
    parts = _parts(entries, experience, variables, origins, places, has_chance)
    first, shifts, chances = _predict(entries, own, variables, parts, has_chance)
    pooled = tried * experience.actions[action].stochastic
    return Guesses(first, shifts, chances[0], chances[1], pooled)


@allocating
def _samples(experience: Experience, own: Ints) -> tuple[Ints, Ints]:
    """The entry and the place of every outcome seen."""
    origins, places = np.empty(experience.used[0], np.int64), np.empty(experience.used[0], np.int64)
    count = 0
    for entry in own:
        place = experience.entries[entry].outcome
        while place != NONE:
            origins[count], places[count] = entry, place
            count, place = count + 1, experience.outcomes[place].next
    return origins[:count], places[:count]


@allocating
def _parts(
    entries: Entries,
    experience: Experience,
    variables: Ints,
    origins: Ints,
    places: Ints,
    has_chance: bool,
) -> list[Part]:
    rows, count = len(places), len(variables)
    features, sizes = np.zeros((rows, 2 * count + 3), np.int64), np.ones(2 * count + 3, np.int64)
    # By part: the labels if effects are shifts, and if they are new values.
    labels, weights = np.zeros((count + 2, 2, rows)), np.zeros((count + 2, rows), np.int64)
    for row in range(rows):
        outcome, values = experience.outcomes[places[row]], entries.values[origins[row]]
        after, weight = outcome.shift, outcome.count if has_chance else 1
        for variable in variables:
            after += values[variable] * entries.strides[variable]
        for number, variable in enumerate(variables):
            features[row, number] = entries.features[origins[row], variable]
            sizes[number] = entries.feature_sizes[variable]
            value = after // entries.strides[variable] % entries.sizes[variable]
            is_changed = outcome.shift != ENDS and value != values[variable]
            labels[1 + number, 0, row] = value - values[variable] if is_changed else UNCHANGED
            labels[1 + number, 1, row] = value if is_changed else UNCHANGED
            weights[1 + number, row] = weight * (outcome.shift != ENDS)
        features[row, count], sizes[count] = (
            entries.features[origins[row], -1],
            entries.feature_sizes[-1],
        )
        for form in range(2):
            labels[0, form, row], labels[-1, form, row] = outcome.shift == ENDS, outcome.reward
        weights[0, row] = weights[-1, row] = weight
    parts = []
    for part in range(count + 2):
        classes, names, entropy = _classify(labels[part, 0], weights[part])
        is_shift = True
        if 0 < part <= count:
            as_values, values_named, other = _classify(labels[part, 1], weights[part])
            if other < entropy - 1e-9:
                classes, names, is_shift = as_values, values_named, False
        tree = fit(features, sizes[: count + 1 + part], classes, weights[part], has_chance)
        parts.append(Part(tree, names, is_shift))
        sizes[count + 1 + part] = len(names)
        for row in range(rows):
            features[row, count + 1 + part] = classes[row]
    return parts


@allocating
def _classify(labels: Floats, weights: Ints) -> tuple[Ints, Floats, float]:
    """Each row's class, each class's label, and their entropy. A lump has its labels' mean."""
    totals = {labels[0]: 0}
    for row, label in enumerate(labels):
        totals[label] = totals.get(label, 0) + weights[row]
    ranked = sorted([(-total, label) for label, total in totals.items()])
    names, entropy = np.zeros(min(len(ranked), MAX_CLASSES)), 0.0
    for rank, (total, label) in enumerate(ranked):
        kind = totals[label] = min(rank, MAX_CLASSES - 1)
        names[kind] += label / max(1, len(ranked) - kind if kind == MAX_CLASSES - 1 else 1)
        entropy += total * np.log(max(-total, 1))
    classes = np.empty(len(labels), np.int64)
    for row, label in enumerate(labels):
        classes[row] = totals[label]
    return classes, names, entropy


@allocating
def _predict(
    entries: Entries, own: Ints, variables: Ints, parts: list[Part], has_chance: bool
) -> tuple[Ints, Ints, Floats]:
    """Each outcome is built a part at a time, depth first. Without chance, only the likeliest."""
    count, first = len(variables), np.zeros(len(own) + 1, np.int64)
    features = np.zeros(2 * count + 3, np.int64)
    found, stack = [(0, 0.0, 0.0)][:0], [(0, 0, 0, 0.0)][:0]
    for number, entry in enumerate(own):
        for place, variable in enumerate(variables):
            features[place] = entries.features[entry, variable]
        features[count] = entries.features[entry, -1]
        stack.append((0, 0, 0, 1.0))
        listed = 0.0
        while stack:
            part, previous, shift, chance = stack.pop()
            if part:
                features[count + part] = previous
            tree, labels, is_shift = parts[part]
            node = leaf_of(tree.nodes, features)
            likeliest, total, mean = 0, 0, 0.0
            for kind in range(len(labels)):
                total += tree.counts[node, kind]
                if tree.counts[node, kind] > tree.counts[node, likeliest]:
                    likeliest = kind
            if total < LEAST_SUPPORT and shift != ENDS:
                continue
            if part == count + 1:
                for kind in range(len(labels)):
                    mean += labels[kind] * (tree.counts[node, kind] / total)
                found.append((shift, chance, mean if has_chance else labels[likeliest]))
                listed += chance
                continue
            for kind in range(len(labels)):
                share = tree.counts[node, kind] / max(total, 1) if has_chance else kind == likeliest
                label, onward = labels[kind], shift
                if shift == ENDS:  # it has no effects
                    share = label == UNCHANGED
                elif part == 0:
                    onward = ENDS if label else 0
                elif label != UNCHANGED:
                    variable = variables[part - 1]
                    value = entries.values[entry, variable]
                    after = int(label) + value * is_shift
                    if 0 <= after < entries.sizes[variable]:  # or else it stays at its edge
                        onward += (after - value) * entries.strides[variable]
                if chance * share >= LEAST_CHANCE and kind < MAX_CLASSES - 1:
                    stack.append((part + 1, kind, onward, chance * share))
        while listed < LEAST_LISTED and len(found) > first[number]:
            found.pop()
        first[number + 1] = len(found)
    shifts, chances = np.empty(len(found), np.int64), np.empty((2, len(found)))
    for place, (shift, chance, reward) in enumerate(found):
        shifts[place], chances[0, place], chances[1, place] = shift, chance, reward
    return first, shifts, chances
