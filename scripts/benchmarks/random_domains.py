"""Small random domains whose views are safe for the planner and whose optimum is finite.

The variables x0, x1, ... form levels. An action of level k reads and changes nothing above xk, and
a subtask of level k sees x0 to xk, so it may take such actions itself. It reaches higher variables
only through exits, and may read them in its conditions. Some domains also have:

- `noise`, a variable that matters to nothing and that subtasks change without seeing it;
- a pit, the last value of x0, which nothing leaves (so every domain has a step limit);
- a jackpot for `dig`, in the last state that a breadth-first search of the root's reaches.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from domains.domain import Domain
from domains.errors import DomainError
from domains.exact.optima import hierarchical_optimum
from domains.exact.unfold import Unfolder
from domains.space import State
from domains.subtask import Call, Child, Condition, Subtask
from domains.table import END, End

SHAPES = [(5, 4), (6, 6), (4, 3, 3), (5, 4, 3), (4, 4, 4), (3, 3, 2, 2), (4, 3, 3, 3)]
JACKPOT = 200.0
STEP_LIMIT = 100

type Values = tuple[int, ...]  # of the variables that an action reads
type Move = tuple[Values | End, float]  # where it leads, and its reward
type Effect = Callable[[Values, list[int]], Move]
type Outcomes = list[tuple[float, Values | End, float]]


@functools.cache
def random_domain(seed: int, *, stochastic: bool, discounted: bool) -> Domain:
    rng = np.random.default_rng([seed, stochastic, discounted])
    shape = SHAPES[rng.integers(len(SHAPES))]
    while True:
        maker = _Maker(rng, shape, stochastic, discounted)
        domain = maker.domain(f"random-{seed}")
        table = domain.table
        assert table is not None
        try:
            hierarchical_optimum(domain.hierarchy, table)
        except DomainError:
            continue
        starts = table.starts.states
        reached = Unfolder(domain.hierarchy, table).unfold(0, starts)
        used = set(domain.hierarchy.subtask_of[reached.job])
        if len(used) < len(domain.hierarchy.subtasks) or len(set(reached.state)) < 12:
            continue
        if rng.random() < 0.3:
            farthest = domain.space.state(reached.state[reached.job == 0][-1])
            maker.outcomes["dig"][farthest[: len(shape)]] = [(1.0, END, JACKPOT)]
        return maker.domain(domain.name)


@dataclass
class _Made:
    subtask: Subtask
    level: int
    hands_up: int  # the highest level of an action that it may hand up


class _Maker:
    def __init__(
        self, rng: np.random.Generator, shape: Values, stochastic: bool, discounted: bool
    ) -> None:
        self.rng, self.shape, self.stochastic = rng, shape, stochastic
        self.top = len(shape) - 1
        self.discount = self.one_of([0.8, 0.9, 0.95]) if discounted else 1.0
        self.episodic = not discounted or self.maybe(0.5)
        self.pit = shape[0] - 1 if self.maybe(0.3) else None
        self.has_noise = self.maybe(0.25)
        self.reads: dict[str, tuple[int, ...]] = {}
        self.outcomes: dict[str, dict[Values, Outcomes]] = {}
        self.actions_of: list[list[str]] = [[] for _ in shape]
        for level in range(len(shape)):
            self.add_action(f"next{level}", level, self.advance)
            for copy in "ab"[: 1 + (level == 0)]:
                self.add_action(f"jump{level}{copy}", level, self.jump)
        self.add_action("dig", self.top, self.dig, reads=range(len(shape)))
        self.root = self.make_root()
        cells = [cell for cell in np.ndindex(shape) if cell[0] != self.pit]
        self.starts = {self.one_of(cells): self.one_of([1, 2]) for _ in range(self.one_of([1, 4]))}

    def maybe(self, chance: float) -> bool:
        return self.rng.random() < chance

    def one_of[Value](self, values: Sequence[Value]) -> Value:
        return values[int(self.rng.integers(len(values)))]

    def domain(self, name: str) -> Domain:
        noise = {"noise": 2} if self.has_noise else {}
        return Domain(
            name=name,
            variables={f"x{place}": size for place, size in enumerate(self.shape)} | noise,
            actions={
                action: [f"x{place}" for place in reads] + [*noise] * action.startswith("jump")
                for action, reads in self.reads.items()
            },
            step=self.step,
            start=lambda s: self.starts.get(s[: len(self.shape)], 0),
            root=self.root,
            discount=self.discount,
            step_limit=STEP_LIMIT,
        )

    def step(self, s: State, action: str) -> Outcomes:
        reads = self.reads[action]
        if self.has_noise and action.startswith("jump"):
            s = s._replace(noise=1 - s.noise)
        names = [f"x{place}" for place in reads]
        return [
            (chance, END if to is END else s._replace(**dict(zip(names, to, strict=True))), reward)
            for chance, to, reward in self.outcomes[action][tuple(s[place] for place in reads)]
        ]

    # Dynamics: each action has a list of outcomes for each value of the variables that it reads.

    def add_action(
        self, name: str, level: int, effect: Effect, reads: Sequence[int] | None = None
    ) -> None:
        if reads is None:
            reads = sorted({0, level, *(place for place in range(level) if self.maybe(0.5))})
        sizes = [self.shape[place] for place in reads]
        self.reads[name] = tuple(reads)
        self.actions_of[level].append(name)
        self.outcomes[name] = {
            here: [(1.0, here, -1.0)] if here[0] == self.pit else self.blur(effect, here, sizes)
            for here in np.ndindex(*sizes)
        }

    def blur(self, effect: Effect, here: Values, sizes: list[int]) -> Outcomes:
        to, reward = effect(here, sizes)
        if not self.stochastic or self.maybe(0.4):
            return [(1.0, to, reward)]
        if self.maybe(0.3):
            return [(0.5, to, reward), (0.5, to, reward - 2)]
        chance = self.one_of([0.1, 0.25, 0.5])
        slip = self.one_of([here, self.advance(here, sizes)[0]])
        return [(1 - chance, to, reward), (chance, slip, self.reward())]

    def reward(self) -> float:
        """Never positive without a discount, so that no cycle gains, even in a learned model."""
        return float(self.one_of([0, 0, -1, -1, -1, -2, -5] + [1, 3] * (self.discount < 1)))

    def advance(self, here: Values, sizes: list[int]) -> Move:
        """Count the last variable up, where the others allow it."""
        if len(here) > 1 and self.maybe(0.5):
            return here, self.reward()
        values = sizes[-1] - (len(here) == 1 and self.pit is not None)
        return (*here[:-1], (here[-1] + 1) % values), self.reward()

    def jump(self, here: Values, sizes: list[int]) -> Move:
        if self.episodic and self.maybe(0.04):
            return END, float(self.rng.integers(-20, 10))
        place = self.rng.integers(len(here))
        to = (*here[:place], int(self.rng.integers(sizes[place])), *here[place + 1 :])
        return to, self.reward()

    def dig(self, here: Values, sizes: list[int]) -> Move:
        if self.episodic and here[-1] == sizes[-1] - 1 and self.maybe(0.3):
            return END, float(self.rng.integers(5, 30))
        return here, self.reward()

    # The hierarchy, from the lowest level up.

    def make_root(self) -> Subtask:
        made: list[_Made] = []
        for level, copy in itertools.product(range(self.top), "AB"):
            if copy == "A" or self.maybe(0.7):
                made.append(self.make_subtask(f"Level{level}{copy}", level, made))
        callees = [each for each in made if each.level == self.top - 1 or self.maybe(0.4)]
        actions = [name for name in self.actions_of[-1] if name == "dig" or self.maybe(0.7)]
        children = [self.call(callee, self.top, 0) for callee in callees] + actions
        return Subtask(
            "Root",
            self.rng.permutation(np.array(children, object)).tolist(),
            until=self.condition(self.top, 0, 0.04) if self.episodic and self.maybe(0.3) else None,
            sees=None if self.maybe(0.5) else self.view(self.top),
        )

    def make_subtask(self, name: str, level: int, made: list[_Made]) -> _Made:
        arguments = self.one_of([0, 0, 2, 3])
        children, hands_up = [], 0
        for action in self.actions_of[level]:
            when = self.condition(level, arguments, 0.7) if self.maybe(0.2) else None
            children.append(Child(action, when=when))
        for callee in made:
            if callee.level < level and self.maybe(0.8 if callee.level == level - 1 else 0.3):
                exits = None
                if callee.hands_up > level:  # this level could not tell what the action did
                    exits = self.condition(level, arguments, 1)
                elif self.maybe(0.25):
                    exits = self.condition(level, arguments, 0.4)
                if exits:
                    hands_up = max(hands_up, callee.hands_up)
                children.append(Child(self.call(callee, level, arguments), exits=exits))
        has_exits = self.maybe(0.5)
        for _ in range(self.one_of([1, 2]) * has_exits):
            reach = min(level + self.one_of([0, 1, 1, 1, 2]), self.top)
            door = self.condition(level, arguments, 0.3)
            children.append(Child(self.one_of(self.actions_of[reach]), when=door, exits=door))
            hands_up = max(hands_up, reach)
        has_until = not has_exits or self.maybe(0.3)
        subtask = Subtask(
            name,
            children,
            until=self.condition(level, arguments, 0.3) if has_until else None,
            sees=self.view(level),
            arguments=range(arguments) or None,
        )
        return _Made(subtask, level, hands_up)

    def view(self, level: int) -> list[str]:
        return [f"x{place}" for place in range(level + 1)]

    def call(self, callee: _Made, level: int, arguments: int) -> Subtask | Call:
        """Call with each argument, with a fixed one, or with one that the state decides."""
        subtask = callee.subtask
        if subtask.arguments is None or self.maybe(0.4):
            return subtask
        if self.maybe(0.3):
            return subtask(self.one_of(subtask.arguments))
        bound = self.rng.integers(len(subtask.arguments), size=(arguments or 1, self.shape[level]))
        return subtask(lambda s, argument=0: int(bound[argument, s[level]]))

    def condition(self, level: int, arguments: int, share: float) -> Condition:
        """A random test that holds in about this share of states, and somewhere at least."""
        reads = {level, *(place for place in range(level) if self.maybe(0.4))}
        if level < self.top and self.maybe(0.15):
            reads.add(level + 1)
        places = sorted(reads)
        draws = self.rng.random((arguments or 1, *(self.shape[place] for place in places)))
        lowest = draws.min(axis=tuple(range(1, draws.ndim)), keepdims=True)
        holds = (draws < share) | (draws == lowest)
        return lambda s, argument=0: holds[(argument, *(s[place] for place in places))]
