"""How a user says that a task has several effectors."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real

import numpy as np

from domains.arrays import Ints
from domains.effector_table import AS_DRAWN, NO_CLAIM, EffectorTable
from domains.errors import DomainError, TooLarge
from domains.hierarchy import Hierarchy
from domains.space import State, StateSpace, View
from domains.table import blame

MAX_EFFECTORS = 32
MAX_FORECASTS = 1_000_000  # jobs x states


@dataclass(frozen=True)
class Effectors:
    """Turns a domain that is written for one effector into a task for several.

    On each tick every effector takes one action or is idle. Their steps take effect in turn.

    Attributes:
        starts: How many there are, if all start alike. Or else, for each, the first values of some
            of its own variables, such as `[{"cell": 0}, {"cell": 6}]`.
        own: The variables of which each has a copy. The others are shared.
        tick_reward: The part of every reward that is the cost of time. It is paid once a tick,
            however many act.
        claims: `claims(s, action)` names a resource that the action needs, or is None. Of those
            that claim one in the same tick, only one acts.
    """

    starts: int | Sequence[Mapping[str, int | str]]
    _: KW_ONLY
    own: Sequence[str]
    tick_reward: float
    claims: Callable[[State, str], Hashable | None] | None = None

    def tabulated(self, hierarchy: Hierarchy) -> EffectorTable:
        space, reward = hierarchy.space, self.tick_reward
        if hierarchy.jobs * len(space) > MAX_FORECASTS:
            raise TooLarge(
                f"each effector has {len(space):,} states and {hierarchy.jobs:,} jobs; with "
                f"effectors, the limit on their product is {MAX_FORECASTS:,}"
            )
        if not (isinstance(reward, Real) and -math.inf < reward <= 0):
            raise DomainError(f"tick_reward must be 0 or negative, not {reward!r}")
        own, states = space.view(self.own, "own"), np.arange(len(space))
        _require_fit(hierarchy, own)
        is_over = hierarchy.done(0, states)
        own_part = space.restrict(own, states)
        if (is_over != is_over[states - own_part]).any():
            name = hierarchy.subtasks[0].name
            raise DomainError(f"with effectors, the until of {name} may read only shared variables")
        return EffectorTable(
            starts=self._first_values(space, own),
            is_own=np.isin(space.whole, own),
            tick_reward=np.array([float(reward)]),
            own_part=own_part,
            is_over=is_over,
            claims=self._resources(space, hierarchy.actions),
            strides=np.array(space.strides),
            sizes=np.array(space.sizes),
        )

    def _first_values(self, space: StateSpace, own: View) -> Ints:
        given = self.starts if isinstance(self.starts, list | tuple) else []
        count = int(self.starts) if isinstance(self.starts, Integral) else len(given)
        if not (1 <= count <= MAX_EFFECTORS and all(isinstance(each, Mapping) for each in given)):
            raise DomainError(
                f"Effectors takes their number, from 1 to {MAX_EFFECTORS}, or a list with a dict "
                f"of first values for each, not {self.starts!r}"
            )
        values = np.full((count, len(space.names)), AS_DRAWN)
        for effector, start in enumerate(given):
            for place in space.view(start, f"the start of effector {effector}"):
                name = space.names[place]
                if place not in own:
                    raise DomainError(f"effector {effector} cannot set {name}, which is shared")
                values[effector, place] = space.number(place, start[name])
        return values

    def _resources(self, space: StateSpace, actions: Sequence[str]) -> Ints:
        resources = np.full((len(space), len(actions)), NO_CLAIM, np.int32)
        if self.claims is None:
            return resources
        numbers: dict[Hashable, int] = defaultdict(lambda: len(numbers))
        for state, action in np.ndindex(resources.shape):
            try:
                resource = self.claims(space.states[state], actions[action])
                if resource is not None and resource is not False and resource is not np.False_:
                    resources[state, action] = numbers[resource]
            except Exception as error:
                where = f"claims, for {actions[action]} at ({space.describe(state)}),"
                raise blame(where, error) from error
        return resources


def _require_fit(hierarchy: Hierarchy, own: View) -> None:
    """The root only tenders, and others may change a shared variable during any contract."""
    root, space = hierarchy.subtasks[0], hierarchy.space
    if taken := [each for each in hierarchy.children(0) if each < len(hierarchy.actions)]:
        raise DomainError(
            f"with effectors, {root.name} only tenders jobs: put the action "
            f"{hierarchy.actions[taken[0]]} in a subtask"
        )
    if root.view != space.whole:
        raise DomainError(f"with effectors, {root.name} must see every variable")
    for node, reads in zip(hierarchy.subtasks, hierarchy.reads, strict=True):
        if any(is_exit for job in node.jobs for _, is_exit in hierarchy.offers(job)):
            raise DomainError(f"with effectors, {node.name} must end by until, and not by exits")
        if unseen := sorted(set(reads) - {*node.view, *own}):
            raise DomainError(
                f"a condition of {node.name} reads {space.names[unseen[0]]}, which other effectors "
                "may change: add it to what the subtask sees"
            )
