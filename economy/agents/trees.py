"""Decision trees that predict a class from a few small whole numbers, the *features*.

Each split asks `x == v` or `x <= v`, whichever tells most. Where the classes are free of chance, a
tree grows until every leaf is pure. Otherwise a split stays only if it raises the Dirichlet
marginal likelihood by more than it costs to name.
"""

import math
from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, allocating, helper, kernel

CONCENTRATION = 0.05  # of the Dirichlet prior: well under 1, since most leaves hold few classes
LOOKAHEAD = 2  # splits in a row that gain little, since two features may matter only together
LEAF = -1
FEATURE, VALUE, IS_EQUALITY, CHILD = range(4)
# The entropy of small counts is needed so often that it pays to look it up.
_N_LOG_N = np.arange(4096) * np.log(np.maximum(np.arange(4096), 1))


# Features, their sizes, whether each may be used, and each row's class and weight.
type Samples = tuple[Ints, Ints, Bools, Ints, Ints]


class Tree(NamedTuple):
    """The child for "no" follows the one for "yes"."""

    nodes: Ints  # (nodes, 4): FEATURE or LEAF, VALUE, IS_EQUALITY and the CHILD for "yes"
    counts: Ints  # (nodes, classes)


@kernel
def leaf_of(nodes: Ints, features: Ints) -> int:
    node = 0
    while nodes[node, FEATURE] != LEAF:
        node = nodes[node, CHILD] + (not _holds(nodes, node, features[nodes[node, FEATURE]]))
    return node


@allocating
def fit(features: Ints, sizes: Ints, classes: Ints, weights: Ints, has_chance: bool) -> Tree:
    """`features` is by (row, feature), and only the first `len(sizes)` are used.

    A feature that merely goes with the right ones can win an early split, and then all else must be
    learned on each side of it. So each is left out in turn, and stays out if the tree is better so.
    """
    usable = np.ones(len(sizes), np.bool_)
    best, evidence = _grow(features, sizes, usable, classes, weights, has_chance)
    for feature in range(len(sizes)):
        if len(best.nodes) > 3 and _asks(best.nodes, feature):
            usable[feature] = False
            tree, without = _grow(features, sizes, usable, classes, weights, has_chance)
            if without > evidence:
                best, evidence = tree, without
            else:
                usable[feature] = True
    return best


@allocating
def _grow(
    features: Ints, sizes: Ints, usable: Bools, classes: Ints, weights: Ints, has_chance: bool
) -> tuple[Tree, float]:
    """A tree, and the logarithm of its evidence."""
    rows, kinds = np.flatnonzero(weights), classes.max() + 1
    nodes, spans = np.empty((2 * len(rows) + 1, 4), np.int64), [(0, len(rows), 0)]
    counts = np.empty((len(nodes), kinds), np.int64)
    table = np.zeros((np.append(sizes, 1).max() + 1, kinds + 1), np.int64)
    samples, cost = (features, sizes, usable, classes, weights), math.log(2 * sizes.sum() + 1)
    node = 0
    while node < len(spans):
        first, stop, misses = spans[node]
        own = rows[first:stop]
        counts[node], nodes[node, FEATURE] = 0, LEAF
        for row in own:
            counts[node, classes[row]] += weights[row]
        if np.count_nonzero(counts[node]) > 1:
            gain = _best_split(samples, own, counts[node], table, nodes[node])
            misses = misses + 1 if has_chance and gain < cost else 0
            if misses > LOOKAHEAD:
                nodes[node, FEATURE] = LEAF
        if nodes[node, FEATURE] != LEAF:
            middle = first + _partition(nodes, node, features, own)
            nodes[node, CHILD] = len(spans)
            spans.append((first, middle, misses))
            spans.append((middle, stop, misses))
        node += 1
    evidence = _weigh(nodes[:node], counts, cost, has_chance, np.empty(node))
    return Tree(nodes[:node], counts[:node]), evidence


@helper
def _asks(nodes: Ints, feature: int) -> bool:
    for node in range(len(nodes)):  # noqa: SIM110 - for numba
        if nodes[node, FEATURE] == feature:
            return True
    return False


@helper
def _holds(nodes: Ints, node: int, value: int) -> bool:
    asked = nodes[node, VALUE]
    return bool(value == asked if nodes[node, IS_EQUALITY] else value <= asked)


@helper
def _partition(nodes: Ints, node: int, features: Ints, rows: Ints) -> int:
    """Put first the rows for which the node's test holds, and count them."""
    yes = 0
    for place in range(len(rows)):
        if _holds(nodes, node, features[rows[place], nodes[node, FEATURE]]):
            rows[yes], rows[place] = rows[place], rows[yes]
            yes += 1
    return yes


@helper
def _best_split(samples: Samples, rows: Ints, total: Ints, table: Ints, split: Ints) -> float:
    """Write the test that leaves least entropy in `split`, and return what it gains.

    Among equals, later features win. `table` is room for counts by value and class.
    """
    features, sizes, usable, classes, weights = samples
    kinds, below = len(total), table[-1]
    before, least = _entropy(total, total), np.inf
    for feature in range(len(sizes) - 1, -1, -1):
        if not usable[feature]:
            continue
        lowest, highest = sizes[feature], 0
        for row in rows:
            value = features[row, feature]
            table[value, classes[row]] += weights[row]
            table[value, kinds] = 1
            lowest, highest = min(lowest, value), max(highest, value)
        below[:], previous = 0, lowest
        for value in range(lowest, highest + 1):
            if table[value, kinds] and lowest < highest:
                for is_equality in (1, 0):
                    left = _entropy(table[value] if is_equality else below, total)
                    if left < least - 1e-9 and (is_equality or value > lowest):
                        least, split[FEATURE], split[IS_EQUALITY] = left, feature, is_equality
                        split[VALUE] = value if is_equality else (previous + value - 1) // 2
                for kind in range(kinds):
                    below[kind] += table[value, kind]
                previous = value
            if table[value, kinds]:
                table[value] = 0
    return before - least


@helper
def _entropy(part: Ints, total: Ints) -> float:
    """In nats, of all the samples, once they are split into `part` and the rest."""
    inside = outside = 0
    entropy = 0.0
    for kind in range(len(total)):
        inside, outside = inside + part[kind], outside + total[kind] - part[kind]
        entropy -= _n_log_n(part[kind]) + _n_log_n(total[kind] - part[kind])
    return entropy + _n_log_n(inside) + _n_log_n(outside)


@helper
def _n_log_n(count: int) -> float:
    return _N_LOG_N[count] if count < len(_N_LOG_N) else count * math.log(count)


@helper
def _weigh(nodes: Ints, counts: Ints, cost: float, has_chance: bool, evidence: Floats) -> float:
    """Prune, if there is chance. If there is none, only pure leaves have any evidence."""
    prior = CONCENTRATION * counts.shape[1]
    for node in range(len(nodes) - 1, -1, -1):
        alone, samples, kinds = math.lgamma(prior), 0, 0
        for count in counts[node]:
            if count:
                alone += math.lgamma(CONCENTRATION + count) - math.lgamma(CONCENTRATION)
                samples, kinds = samples + count, kinds + 1
        alone = alone - math.lgamma(prior + samples) if has_chance or kinds < 2 else -np.inf
        evidence[node] = alone
        if nodes[node, FEATURE] != LEAF:
            child = nodes[node, CHILD]
            evidence[node] = max(alone, evidence[child] + evidence[child + 1] - cost)
            if has_chance and evidence[node] == alone:
                nodes[node, FEATURE] = LEAF
    return float(evidence[0])
