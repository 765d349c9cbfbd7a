"""Whether every copy of a simulator gives the same transitions for the same seed and actions.

Worlds, measuring and recovery each make copies of their own, and take them for one task.
"""

import itertools
from collections.abc import Iterator

from domains.check.findings import Finding, Severity
from domains.hierarchy import Hierarchy
from domains.sampling.replay import FIXED_LAYOUT, SEEDING, difference, opened, record
from domains.simulator import Simulator

CALLS, THOROUGH_CALLS = 350, 2_000  # recorded, and then replayed COPIES + 3 times
COPIES = 5  # several, since two may agree by chance where there are few layouts to draw

IGNORES_SEED = (
    "the simulator gave different transitions for the same seed and actions: {}; "
    f"{SEEDING}, and keep nothing from one episode to the next"
)
COPIES_DIFFER = "copies of the simulator differ: {}; " + FIXED_LAYOUT
SHARED_STATE = (
    "copies of the simulator disturb one another when they are played in turn: {}; "
    f"keep no state in a module or a class, and {SEEDING}"
)


def unrepeatable(hierarchy: Hierarchy, simulator: Simulator, calls: int) -> Iterator[Finding]:
    if message := _fault(hierarchy, simulator, calls):
        yield Finding(Severity.ERROR, "simulator_faults", message)


def _fault(hierarchy: Hierarchy, simulator: Simulator, count: int) -> str:
    space = hierarchy.space
    with opened(simulator, hierarchy) as first:
        # The last episode first, which exposes whatever one episode leaves to the next.
        episodes = itertools.groupby(record(hierarchy, first, count), lambda call: call.seed)
        calls = [call for own in reversed([list(own) for _, own in episodes]) for call in own]
        if evidence := difference(space, calls, first):
            return IGNORES_SEED.format(evidence)
        for _ in range(COPIES):
            with opened(simulator, hierarchy) as other:
                if evidence := difference(space, calls, other):
                    is_steady = difference(space, calls, other) == evidence
                    return (COPIES_DIFFER if is_steady else IGNORES_SEED).format(evidence)
        with opened(simulator, hierarchy) as other:
            if evidence := difference(space, calls, first, other):
                differs_alone = difference(space, calls, other)
                return (COPIES_DIFFER if differs_alone else SHARED_STATE).format(evidence)
    return ""
