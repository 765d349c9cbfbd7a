"""Indirect subsidies (thesis 6.4): who may do without a variable, and what its values are worth."""

import numpy as np

from domains.arrays import Floats, Ints
from domains.hierarchy import Hierarchy
from domains.space import View


def narrowed_view(hierarchy: Hierarchy, subtask: int) -> View:
    """The subtask's view, less each variable whose payer or payee it only leads to."""
    payments = zip(*hierarchy.indirect or (), strict=True)
    needless = {
        place
        for payer, payee, place in payments
        if subtask in hierarchy.callers(payer) | hierarchy.callers(payee)
    }
    return tuple(each for each in hierarchy.subtasks[subtask].view if each not in needless)


def variable_prices(worths: Floats, cases: Ints, values: Ints, size: int) -> Floats:
    """The g for which f(case) + g(value) fits the worths best. Its least is 0, as is that of any
    value that was not met."""
    prices = np.zeros(size)
    if not len(worths):
        return prices
    met, values = np.unique(values, return_inverse=True)
    _, cases, totals = np.unique(cases, return_inverse=True, return_counts=True)
    counts = np.zeros((len(totals), len(met)))
    np.add.at(counts, (cases, values), 1)
    above_case = worths - (np.bincount(cases, worths) / totals)[cases]
    # The normal equations, with f eliminated.
    matrix = np.diag(counts.sum(axis=0)) - counts.T @ (counts / totals[:, None])
    fitted = np.linalg.lstsq(matrix, np.bincount(values, above_case), rcond=1e-9)[0]
    prices[met] = fitted - fitted.min()
    return prices
