"""Play a strategy one state at a time."""

from collections.abc import Iterable
from typing import Any

from domains.compiler import MAX_DEPTH
from domains.control import EMPTY, NO_ACTION, decide, is_done, rules_for, vetted
from domains.errors import DomainError, EhqError
from domains.hierarchy import Hierarchy
from domains.pairs import empty_pairs, number
from domains.space import StateSpace
from domains.strategy import Strategy
from domains.translation import Decoder, ObservedSpace, Translation, shown

STACKS_KEPT = 1024

type Stack = tuple[int, ...]  # the controllers under way, the root's first


class Policy:
    """A strategy in play. It remembers which subtasks are under way, so give it every state of an
    episode in turn, and reset it before the next."""

    def __init__(self, hierarchy: Hierarchy, strategy: Strategy) -> None:
        self.hierarchy = hierarchy
        self.strategy = vetted(hierarchy, strategy)
        self._rules = rules_for(hierarchy, self.strategy)
        self._stack: int = EMPTY
        self.reset()

    def reset(self) -> None:
        self._start_from((0,))

    def act(self, state: Iterable[int | str]) -> str:
        """The name of the action to take in a state, whose values are numbers or labels."""
        return self.hierarchy.actions[self.act_index(self.hierarchy.space.index(state))]

    def act_index(self, state: int) -> int:
        space = self.hierarchy.space
        if not 0 <= state < len(space):
            raise EhqError(f"the index of a state is from 0 to {len(space) - 1}, not {state}")
        action = self.decide(state)
        if self.has_ended:
            raise EhqError("the episode has ended: reset the policy before the next")
        if action == NO_ACTION:
            job = self.hierarchy.job_name(self.job_of(self._stacks.right[self._stack]))
            raise DomainError(f"{job} has no child allowed at ({space.describe(state)})")
        return action

    @property
    def has_ended(self) -> bool:
        return self._stack == EMPTY

    def decide(self, state: int) -> int:
        """The action, or NO_ACTION if the episode has ended or a job has no choice."""
        if self._stacks.used[0] > STACKS_KEPT:
            self._start_from(self._controllers())
        self._stack, action = decide(
            self._rules, self.strategy, self._stacks, self._stack, int(state)
        )
        return action

    def job_of(self, controller: int) -> int:
        return int(self._rules.job[controller])

    def unwound(self, stack: Stack, state: int) -> Stack:
        """Without the calls that return in this state."""
        while len(stack) > 1 and is_done(self._rules, self.job_of(stack[-1]), state):
            stack = stack[:-1]
        return stack

    def followed(self, stack: Stack, state: int) -> tuple[Stack, int]:
        """`decide` from another stack, and the one that takes the action."""
        self._start_from(stack)
        action = self.decide(state)
        return self._controllers(), action

    def _controllers(self) -> Stack:
        controllers, stack = [], self._stack
        while stack != EMPTY:
            controllers.append(int(self._stacks.right[stack]))
            stack = self._stacks.left[stack]
        return tuple(controllers[::-1])

    def _start_from(self, controllers: Stack) -> None:
        self._stacks = empty_pairs(STACKS_KEPT + MAX_DEPTH)
        self._stack = EMPTY
        for controller in controllers:
            self._stack = number(self._stacks, self._stack, controller)


class GymPolicy:
    """A policy that takes a Gymnasium environment's own observations, and gives its own actions."""

    def __init__(self, policy: Policy, translation: Translation, decode: Decoder | None) -> None:
        if decode is None and translation.observations is None:
            raise EhqError(
                "the environment's observations cannot be listed, so the run does not hold their "
                "states: give the function that from_gymnasium was given, as policy(decode=...)"
            )
        self.hierarchy = policy.hierarchy
        self._policy, self._translation, self._decode = policy, translation, decode
        self._masked = set(map(tuple, translation.masked.tolist()))
        # A reward machine adds two variables that no observation shows.
        space, observed = self.hierarchy.space, slice(-2 if self.hierarchy.machine else None)
        self._observed = StateSpace(space.names[observed], space.sizes[observed], space.labels)
        self._last: int | None = None

    def reset(self) -> None:
        self._policy.reset()
        self._last = None

    def act(self, observation: Any, mask: Any = None) -> Any:
        """If the learned action is masked, the first allowed one takes its place.

        Args:
            mask: `info["action_mask"]`. By default, the mask that the run stored for the state.
        """
        translation = self._translation
        state = translation.state(observation, self._observed, self._decode)
        if mask is None:
            allowed = [(state, at) not in self._masked for at in range(translation.actions.count)]
        else:
            allowed = translation.allowed(mask)
        if not any(allowed):
            raise EhqError(f"the mask allows no action at the observation {shown(observation)}")
        action = self._policy.act_index(self._with_machine(state))
        return translation.actions.value(action if allowed[action] else allowed.index(True))

    def _with_machine(self, observed: int) -> int:
        """The whole state. A machine reads every observation but an episode's first."""
        if (machine := self.hierarchy.machine) is None:
            return observed
        state = observed * 2 * machine.size
        if self._last is not None:
            state = int(machine.read(state + self._last % machine.size)[0])
        self._last = state
        return state


def policy_for(
    hierarchy: Hierarchy, strategy: Strategy, decode: Decoder | None = None
) -> Policy | GymPolicy:
    """The strategy in play, in the terms in which its domain was given."""
    policy, space = Policy(hierarchy, strategy), hierarchy.space
    if isinstance(space, ObservedSpace):
        return GymPolicy(policy, space.translation, decode)
    if decode is not None:
        raise EhqError("decode is for a run of a Gymnasium task: this policy takes states")
    return policy
