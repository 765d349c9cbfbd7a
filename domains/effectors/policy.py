"""Play a strategy with several effectors, one tick at a time."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from domains.arrays import Records
from domains.control import NO_ACTION
from domains.effector_table import IDLE, NO_CLAIM
from domains.effectors.dispatch import Dispatcher
from domains.effectors.situation import NO_JOB, SITUATION
from domains.errors import DomainError, EhqError
from domains.hierarchy import Hierarchy
from domains.policy import Policy, Stack
from domains.strategy import NO_FORECAST, Strategy

type Numbers = tuple[int, ...]  # by effector
type Stacks = tuple[Stack, ...]

ROOT: Stack = (0,)
DECISIONS_KEPT = 1 << 16


class JointPolicy:
    """It remembers each effector's contracts, so reset it before each episode."""

    def __init__(self, hierarchy: Hierarchy, strategy: Strategy) -> None:
        assert hierarchy.effectors is not None
        self.hierarchy, self._rules = hierarchy, hierarchy.effectors
        solo = Policy(hierarchy, strategy)
        self._strategy, self._job_of = solo.strategy, solo.job_of
        self._dispatcher = Dispatcher(solo.strategy.forecasts, self._rules, hierarchy.discount)
        kept = lru_cache(DECISIONS_KEPT)
        self._unwound, self._followed = kept(solo.unwound), kept(solo.followed)
        self.choose = kept(self._choose)
        self.reset()

    def reset(self) -> None:
        self._stacks: Stacks = ()

    def act(self, states: Sequence[Iterable[int | str]]) -> list[str | None]:
        """Given a state for each effector, its action; or None, if it is idle or gives way."""
        space, count = self.hierarchy.space, len(self._rules.starts)
        if not isinstance(states, Sequence) or len(states) != count:
            raise EhqError(f"give a list with a state for each of the {count} effectors")
        numbers = tuple(map(space.index, states))
        if len({state - self._rules.own_part[state] for state in numbers}) > 1:
            raise EhqError("the effectors' states must agree in the shared variables")
        if self._rules.is_over[numbers[0]]:
            raise EhqError("the episode has ended: reset the policy before the next")
        if (actions := self.decide(numbers)) is None:
            raise DomainError(f"a job has no child allowed, in the states {states}")
        return [None if each == IDLE else self.hierarchy.actions[each] for each in actions]

    def decide(self, states: Numbers) -> Numbers | None:
        """None at a dead end."""
        self._stacks, actions = self.choose(self._stacks, states)
        return actions

    def _choose(self, before: Stacks, states: Numbers) -> tuple[Stacks, Numbers | None]:
        """An episode begins with no stacks."""
        stand_ins = self._strategy.forecasts["next_state"][0, list(states)].tolist()
        stacks = list(map(self._still_open, before or [ROOT] * len(states), states, strict=True))
        if not before or stacks.count(ROOT) > before.count(ROOT):
            for place, answer in enumerate(self._ask(stacks, states, [NO_CLAIM] * len(states))):
                if stacks[place] == ROOT and answer["job"] != NO_JOB:
                    forecast = self._strategy.forecasts[answer["job"], states[place]]
                    stacks[place] = (*ROOT, int(forecast["callee"]))
        actions, claims = [IDLE] * len(states), [NO_CLAIM] * len(states)
        # Where the root sees no way for several, one goes on as if it were alone.
        for place in [place for place, stack in enumerate(stacks) if stack != ROOT] or [0]:
            stacks[place], actions[place] = self._followed(stacks[place], stand_ins[place])
            if actions[place] == NO_ACTION:
                return tuple(stacks), None
            claims[place] = self._rules.claims[states[place], actions[place]]
        if len(claimed := [each for each in claims if each != NO_CLAIM]) > len(set(claimed)):
            actions = np.where(self._ask(stacks, states, claims)["yields"], IDLE, actions).tolist()
        return tuple(stacks), tuple(actions)

    def _still_open(self, stack: Stack, state: int) -> Stack:
        """A job with no forecast is done, or others have left it no way to finish."""
        onward = self._strategy.forecasts["next_state"][:, state]
        is_over = onward[self._tendered(stack)] == NO_FORECAST
        return ROOT if is_over else self._unwound(stack, int(onward[0]))

    def _tendered(self, stack: Stack) -> int:
        return NO_JOB if stack == ROOT else self._job_of(stack[1])

    def _ask(self, stacks: list[Stack], states: Numbers, claims: list[int]) -> Records:
        situation = np.zeros(len(states), SITUATION)
        situation["state"], situation["claim"] = states, claims
        situation["job"] = list(map(self._tendered, stacks))
        return self._dispatcher.answer(situation)
