"""How a user writes a hierarchy.

Each condition is a function of the state. In a subtask that has `arguments`, it also gets the
argument: `until=lambda s, target: s.cell == target`.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

Condition = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Subtask:
    """A part of a task, with a market of agents that compete to carry it out.

    Attributes:
        children: What it may do: names of actions, subtasks, calls such as `navigate("R")`, or
            any of those wrapped in `Child`. A subtask with arguments that is listed bare stands
            for one call with each argument.
        until: It returns as soon as this holds, and cannot be called while it does.
        sees: The variables that it needs, besides those that its children see. All by default.
        arguments: The values that it can be called with.
        pays_for: For indirect subsidies: variables that it cares about, each with the earlier
            subtask that it would pay for leaving a good value.
    """

    name: str
    children: Sequence[str | Subtask | Call | Child]
    _: KW_ONLY
    until: Condition | None = None
    sees: Sequence[str] | None = None
    arguments: Sequence[Hashable] | None = None
    pays_for: Mapping[str, Subtask] | None = None

    def __call__(self, argument: Hashable | Condition) -> Call:
        """Bind the argument to a value, or to a function of the caller's state."""
        return Call(self, argument)

    def __repr__(self) -> str:
        return f"Subtask({self.name!r})"


@dataclass(frozen=True)
class Call:
    """A subtask with its argument bound."""

    subtask: Subtask
    argument: Hashable | Condition


@dataclass(frozen=True)
class Child:
    """A child with conditions, which are tested in the state in which it is chosen.

    Attributes:
        when: It may be chosen only where this holds.
        exits: Where this holds, choosing it ends the subtask, whatever the outcome. As in HEXQ,
            the action that completes an exit is taken by the nearest caller that goes on: that
            caller earns its reward and learns its effect, which the subtask need not see.
    """

    what: str | Subtask | Call
    _: KW_ONLY
    when: Condition | None = None
    exits: Condition | None = None
