"""Where episodes and values are cut short."""

import math

from domains.hierarchy import Hierarchy

HORIZON = 1000
"""The steps over which a policy that may never finish is valued."""
LONGEST = 1_000_000  # steps of an episode


def horizon(hierarchy: Hierarchy) -> int:
    """The step at which an episode is cut short, so that a trap or a loop is never a hang."""
    if hierarchy.step_limit is not None:
        return hierarchy.step_limit
    if hierarchy.discount < 1:
        return min(math.ceil(20 / (1 - hierarchy.discount)), LONGEST)  # e^-20 of value is left
    return min(max(10_000, 10 * len(hierarchy.space)), LONGEST)
