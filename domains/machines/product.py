"""A world and a reward machine as one domain, whose last variable is the machine's state.

Root calls Follow(u) in machine state u, and gets control back when the machine leaves it. What the
rest of the task is worth from there is the subsidy. So an early stage heads for the coffee that is
nearest the office, and not for the nearest.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from domains.conditions import diagram_of
from domains.diagrams import Branch, Diagrams, variables_in
from domains.domain import Domain
from domains.errors import DomainError
from domains.machine_table import MachineTable
from domains.machines.automaton import Automaton
from domains.simulator import Episode, Simulator, Transition
from domains.space import State, StateSpace
from domains.subtask import Subtask
from domains.table import END, Outcome, Step, merged
from domains.translation import TERMINATED

Labelling = Callable[[State], Collection[str] | None]

VARIABLE = "machine"
REJECTED = "no edge"  # the state in which an episode ends if no formula holds


def product(machine: Automaton, world: Domain, labels: Labelling) -> Domain:
    if not isinstance(world, Domain):
        raise DomainError(f"a machine goes on a Domain, not {world!r}: see from_gymnasium")
    for name in {VARIABLE, world.translation and TERMINATED} & {*world.space.names}:
        raise DomainError(f"the domain has a variable named {name} already")
    if world.feature is not None:
        raise DomainError("from_minigrid brings its own task: use from_gymnasium, with decode")
    if not callable(labels):
        raise DomainError(f"labels must be a function of the state, not {labels!r}")
    if world.translation is None:
        return _product(machine, world, labels)
    from domains.gym.terminal import with_terminal_states

    return _product(
        machine, with_terminal_states(world), lambda s: labels(world.space.make(s[:-1]))
    )


def _product(machine: Automaton, world: Domain, labels: Labelling) -> Domain:
    reader = _Reader(machine, world.space, labels)
    variables = {**world.variables, VARIABLE: list(map(str, reader.states))}
    space = StateSpace.of(variables)
    nodes, root = Diagrams(space).packed([reader.events])
    read, views = {*variables_in(nodes, root), len(space.names) - 1}, world.action_views
    starts = world.starts
    return replace(
        world,
        variables=variables,
        actions={
            action: [space.names[place] for place in {*view, *read}]
            for action, view in zip(world.actions, views, strict=True)
        },
        step=world.step and _Step(world.step, reader),
        start=starts and {(*world.space.state(s), 0): p for s, p in zip(*starts, strict=True)},
        simulator=world.simulator and _Simulator(world.simulator, reader),
        root=_root(world, reader, machine.terminal),
        machine=MachineTable(
            nodes,
            root,
            np.array(reader.following, np.int64),
            np.array(reader.rewards, np.float64),
            np.array([np.isin(space.whole, view) for view in views]),
        ),
    )


def _root(world: Domain, reader: _Reader, terminal: Sequence[Hashable]) -> Subtask:
    ending = [*terminal, REJECTED]
    stages = {state: u for u, state in enumerate(reader.states) if state not in ending}
    live, until = set(stages.values()), world.root and world.root.until

    def is_over(s: State) -> bool:
        return s[-1] not in live or bool(until and until(reader.space.make(s[:-1])))

    follow = Subtask(
        "Follow",
        list(world.actions),
        arguments=list(stages),
        until=lambda s, stage: s[-1] != stages[stage] or is_over(s),
    )
    return Subtask("Root", [follow(lambda s: reader.states[s[-1]])], until=is_over)


class _Reader:
    """The machine by numbers, on the events of one world. Its initial state is 0."""

    def __init__(self, machine: Automaton, space: StateSpace, labels: Labelling) -> None:
        self.space, self.states, named = space, list(machine.states), machine.labels
        diagrams, given, numbers = Diagrams(space), set[str](), dict[frozenset[str], int]()

        def number(holding: frozenset[str]) -> int:
            given.update(holding)
            return numbers.setdefault(holding & named, len(numbers))

        found = diagram_of(diagrams, lambda s: _as_set(labels(s), named), "labels")
        self.events = diagrams.replaced(found, number)
        _require_labels(machine, given)
        self.following: list[list[int]] = []
        self.rewards: list[list[float]] = []
        for state in self.states:
            moves = [self._move(machine, state, holding) for holding in numbers]
            self.following.append([following for following, _ in moves])
            self.rewards.append([reward for _, reward in moves])

    def _move(
        self, machine: Automaton, state: Hashable, labels: frozenset[str]
    ) -> tuple[int, float]:
        if edge := machine.edge(state, labels):
            return self.states.index(edge.following), edge.reward
        following = state if state in machine.terminal else REJECTED
        if following not in self.states:
            self.states.append(following)
        return self.states.index(following), 0.0

    def read(self, before: int, world: Sequence[int | str]) -> tuple[int, float]:
        """The next machine state and the reward. Only the variables that labels need are read."""
        event = self.events
        while isinstance(event, Branch):
            event = event.edges[self.space.number(event.place, world[event.place])]
        return self.following[before][event], self.rewards[before][event]


def _as_set(labels: object, named: set[str]) -> frozenset[str]:
    """Where every label is a letter, as in the field's files, text is a set of those."""
    if isinstance(labels, str) and any(len(label) > 1 for label in named):
        labels = [labels] if labels else []
    if isinstance(labels, Mapping):
        labels = [label for label, holds in labels.items() if holds]
    if not isinstance(labels, str | set | frozenset | list | tuple | None):
        raise DomainError(f"it must return a set of labels, not {labels!r}")
    return frozenset(map(str, labels or ()))


def _require_labels(machine: Automaton, given: set[str]) -> None:
    """A misspelt label would otherwise make a task that is worth nothing."""
    for state in machine.states:
        onward = [edge for edge in machine.edges.get(state, ()) if edge.following != state]
        lacks = [clause.needs - given for edge in onward for clause in edge.formula.clauses]
        if lacks and all(lacks):
            raise DomainError(
                f"the machine leaves its state {state!r} on the label {min(lacks[0])!r}, but "
                f"labels gives {', '.join(sorted(given)) or 'none'}"
            )


@dataclass(frozen=True)
class _Step:
    step: Step
    reader: _Reader

    def __call__(self, s: State, action: str) -> Iterator[Outcome]:
        space = self.reader.space
        for (after, reward), chance in merged(self.step(space.make(s[:-1]), action)).items():
            if after is END:
                yield chance, END, reward
                continue
            if not (isinstance(after, tuple) and len(after) == len(space.names)):
                space.index(after)  # which says what is wrong
            following, earned = self.reader.read(s[-1], after)
            yield chance, (*after, following), reward + earned


@dataclass(frozen=True)
class _Simulator:
    world: Simulator
    reader: _Reader

    def open(self, space: StateSpace, actions: Sequence[str]) -> Episode:
        return _Episode(self.world.open(self.reader.space, actions), self.reader)


class _Episode:
    def __init__(self, world: Episode, reader: _Reader) -> None:
        self.world, self.reader, self.size, self.machine = world, reader, len(reader.states), 0

    def reset(self, seed: int) -> int:
        self.machine = 0
        return self.world.reset(seed) * self.size

    def step(self, action: int) -> Transition:
        state, reward, cut_short = transition = self.world.step(action)
        if state < 0:
            return transition
        self.machine, earned = self.reader.read(self.machine, self.reader.space.state(state))
        return Transition(state * self.size + self.machine, reward + earned, cut_short)

    def close(self) -> None:
        self.world.close()
