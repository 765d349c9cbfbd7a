"""An environment's observations and actions in a domain's terms.

This is plain data, so a stored policy plays in the environment with no Gymnasium, and with no
decoder unless the observations were too many to list.
"""

import itertools
import reprlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from domains.arrays import Ints
from domains.errors import DomainError
from domains.forms import ForeignError, Form, Nest, flattened
from domains.space import State, StateSpace
from domains.table import blame

NO_STATE = -1
TERMINATED = "terminated"  # the variable that a reward machine adds, before its own

Decoder = Callable[[Any], State]


class Translation(NamedTuple):
    observations: Form | None  # none if only the decoder can read them
    state_of: Ints | None  # a state or NO_STATE by number; none if the number is the state
    actions: Form
    masked: Ints  # (pairs, 2) a state, and an action that was seen to be masked in it
    layouts: tuple[tuple[str, ...], ...] = ()  # of a MiniGrid task, whose grid is read directly

    def state(self, observation: Any, space: StateSpace, decode: Decoder | None = None) -> int:
        """The state that an observation stands for. `decode` is called only if it is not listed."""
        state = self.listed_state(observation)
        if state != NO_STATE:
            return state
        if decode is None:
            raise DomainError(f"the decoder gave no state for the observation {shown(observation)}")
        return decoded(decode, observation, space)

    def listed_state(self, observation: Any) -> int:
        """NO_STATE if that takes the decoder, or if the decoder failed on it."""
        if self.observations is None:
            return NO_STATE
        try:
            number = self.observations.number(observation)
        except ForeignError:
            raise DomainError(
                f"{shown(observation)} is not in the observation space "
                f"({_described(self.observations)})"
            ) from None
        return number if self.state_of is None else int(self.state_of[number])

    def allowed(self, mask: Any) -> list[bool]:
        """Whether a mask allows each action. It has an entry for each value of each of an action's
        parts, as Gymnasium's `sample` takes it, or else one for each whole action."""
        flags, sizes = _flags(self.actions, mask), [len(p.values) for p in self.actions.parts()]
        if len(sizes) > 1 and len(flags) == sum(sizes):
            by_part = np.split(np.array(flags), np.cumsum(sizes)[:-1])
            return list(map(all, itertools.product(*by_part)))
        if len(flags) != self.actions.count:
            others = ", or for each value of each of its parts" * (len(sizes) > 1)
            raise DomainError(
                f"action_mask needs one entry for each action{others}, not {shown(mask)}"
            )
        return flags


@dataclass(frozen=True)
class ObservedSpace(StateSpace):
    """States, together with the observations that stand for them."""

    translation: Translation = field(compare=False, repr=False)

    @classmethod
    def over(cls, space: StateSpace, translation: Translation) -> ObservedSpace:
        return cls(space.names, space.sizes, space.labels, translation)

    def __reduce__(self) -> tuple[Any, ...]:
        # Agents are sent the states alone: they have to find the masks by trying.
        return StateSpace, (self.names, self.sizes, self.labels)


def decoded(decode: Decoder, observation: Any, space: StateSpace) -> int:
    try:
        return space.index(decode(observation))
    except Exception as error:
        raise blame(f"decoding the observation {shown(observation)}", error) from error


def shown(value: Any) -> str:
    """On one short line, even if it is an image."""
    short = reprlib.Repr(maxtuple=16, maxlist=16, maxdict=16, maxstring=80, maxother=120)
    with np.printoptions(threshold=64, edgeitems=1):
        return " ".join(short.repr(value).split())


def _described(form: Form) -> str:
    return ", ".join(
        f"{''.join(f'[{key!r}]' for key in path)} {values[0]} to {values[-1]}".lstrip()
        for path, values in form.parts()
    )


def _flags(form: Form, mask: Any) -> list[bool]:
    if isinstance(form, Nest):
        with suppress(ForeignError):  # then it is flat
            members = zip(form.members, form.split(mask), strict=True)
            return [flag for member, own in members for flag in _flags(member, own)]
    return list(map(bool, flattened(mask)))
