"""Whether a transition is the same in every context, that is, whatever the higher variables hold.

For an action that has never shown chance, any difference counts. Otherwise each context is set
against the rest by the likelihood-ratio form of the chi-squared test, which stays sound on the
small counts met here. So is each value of each higher variable, which pools many contexts.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Records
from ehq_market.learners.hexq.samples import numbered

SIGNIFICANCE = 0.001  # over all the comparisons of one test together
DOUBT = 0.02  # for a single context: odd enough to be worth more samples


class Verdict(NamedTuple):
    """For each row."""

    varies: Bools
    doubtful: Bools


def judge(
    rows: Records, case: Ints, result: Ints, higher: list[Ints], stochastic: Bools
) -> Verdict:
    """Test the outcomes in `rows`, within each case.

    Args:
        case: For each row, a number for its action and the lower variables before it.
        result: Likewise for the lower variables after it.
        higher: For each higher variable, its value in each row.
        stochastic: For each row, whether its action has shown chance.
    """
    case = numbered(case)
    is_spread = np.bincount(case, rows["low"] < rows["high"])[case] > 0
    outcome = numbered(case, result, np.where(is_spread, rows["grade"], rows["low"]))
    differs = np.bincount(outcome, rows["count"])[outcome] < np.bincount(case, rows["count"])[case]
    varies, doubtful = differs & ~stochastic, np.zeros(len(rows), np.bool_)
    if (tested := differs & stochastic).any():
        whole = numbered(*(values[tested] for values in higher))
        groupings = [whole, *(values[tested] for values in higher if len(higher) > 1)]
        tables = [numbered(case[tested], grouping) for grouping in groupings]
        counts = rows["count"][tested]
        chances = [_p_values(case[tested], each, outcome[tested], counts) for each in tables]
        comparisons = sum(each.max() + 1 for each in tables)
        varies[tested] = np.min(chances, axis=0) < SIGNIFICANCE / comparisons
        doubtful[tested] = chances[0] < DOUBT
    return Verdict(varies, doubtful)


def _p_values(case: Ints, context: Ints, outcome: Ints, counts: Ints) -> Floats:
    """For each row, the chance that its context would differ so much from the rest of its case."""
    from scipy.special import chdtrc, xlogy

    def split(part: Floats, whole: Floats) -> Floats:
        rest = whole - part
        return np.asarray(xlogy(part, part / whole) + xlogy(rest, rest / whole))

    def total(groups: Ints) -> Floats:
        return np.asarray(np.bincount(groups, counts)[groups], np.float64)

    in_cell, in_outcome = total(numbered(context, outcome)), total(outcome)
    # A cell may span several rows, so each carries its share of the cell's term.
    cells = np.bincount(context, split(in_cell, in_outcome) * counts / in_cell)[context]
    statistic = 2 * (cells - split(total(context), total(case)))
    freedom = np.rint(np.bincount(case, counts / in_outcome))[case] - 1
    return np.asarray(chdtrc(freedom, np.maximum(statistic, 0)))
