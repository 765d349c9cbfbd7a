"""How a user writes a task."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING

from domains.compiler import compile_hierarchy
from domains.effector_definition import Effectors
from domains.errors import DomainError
from domains.hierarchy import Feature, Hierarchy
from domains.machine_table import MachineTable
from domains.simulator import Simulator
from domains.space import MAX_LISTED, StateSpace, View
from domains.starts import Start, starts_of
from domains.subtask import Subtask
from domains.table import Starts, Step, Table, tabulate
from domains.translation import ObservedSpace, Translation

if TYPE_CHECKING:
    from domains.memo import Unlisted

FEW_SITES = 1_000_000  # states x actions, up to which the transitions are always listed

Cell = tuple[int, int]


@dataclass(frozen=True)
class Grid:
    """A map on which to draw a domain. It plays no part in learning.

    Attributes:
        row, col: The variables that hold the position.
        walls: Pairs of neighbouring cells with a wall between them.
        marks: A cell for each short label, such as `{"G": (0, 4)}`.
        upward: Whether rows count from the bottom.
        scenes, scene: For a map that varies: rows of text for each value of this variable, in
            which `#` is a wall, `.` is nothing, and any other character is a mark.
    """

    row: str = "row"
    col: str = "col"
    walls: Sequence[tuple[Cell, Cell]] = ()
    marks: Mapping[str, Cell] = field(default_factory=dict)
    upward: bool = False
    scenes: Sequence[Sequence[str]] = ()
    scene: str | None = None


@dataclass(frozen=True, eq=False)
class Domain:
    """A Markov decision process and a hierarchy of subtasks to solve it with.

    Attributes:
        variables: Each variable's number of values, or a label for each. A state is a named tuple
            of integers that count from 0.
        actions: Their names; or a mapping from each name to the variables that the action reads or
            changes, which lets one try of it count for every value of the others.
        step: `step(s, action)` lists the outcomes as (probability, next, reward).
        start: The states in which episodes start; or a mapping from each to its weight; or a
            function that gives any state's weight.
        root: The top of the hierarchy. By default it takes every action itself.
        simulator: Plays the episodes, in place of `step` and `start`. If those are given too, they
            serve only to measure.
        step_limit: Cuts episodes short. It does not end them: values look past it.
        effectors: If several act at once. All else then describes one of them.
        translation: Set by `from_gymnasium`, so that a policy speaks the environment's terms.
        machine: Set by `RewardMachine.on`, so that learners are told of it.
        feature, measured_on: Set by `from_minigrid`. The second pays the environment's own rewards.
    """

    _: KW_ONLY
    variables: Mapping[str, int | Sequence[str]]
    actions: Sequence[str] | Mapping[str, Sequence[str] | None]
    step: Step | None = None
    start: Start | None = None
    root: Subtask | None = None
    simulator: Simulator | None = None
    discount: float = 1.0
    step_limit: int | None = None
    grid: Grid | None = None
    name: str = "domain"
    effectors: Effectors | None = None
    translation: Translation | None = None
    machine: MachineTable | None = None
    feature: Feature | None = None
    measured_on: Simulator | None = None

    def __post_init__(self) -> None:
        self.space  # noqa: B018 - building it checks the variables
        names = [] if isinstance(self.actions, str) else list(self.actions)
        if not names or not all(isinstance(name, str) for name in names):
            raise DomainError(f"actions must be a list of names, not {self.actions!r}")
        if len(set(names)) < len(names):
            raise DomainError(f"two actions share a name in {names}")
        is_states = isinstance(self.start, Collection) and not isinstance(self.start, str)
        listed = [callable(self.step), callable(self.start) or is_states]
        if not all(listed) and (any(listed) or self.simulator is None):
            raise DomainError("a domain needs a function step and its start, or a simulator")
        if self.simulator is not None and not hasattr(self.simulator, "open"):
            raise DomainError(f"simulator must be a Sampler(start, step), not {self.simulator!r}")
        if self.root is not None and not isinstance(self.root, Subtask):
            raise DomainError(f"root must be a Subtask, not {self.root!r}")
        if not (isinstance(self.discount, Real) and 0 < self.discount <= 1):
            raise DomainError(f"discount must be above 0 and at most 1, not {self.discount!r}")
        limit = self.step_limit
        if limit is not None and not (isinstance(limit, Integral) and limit > 0):
            raise DomainError(f"step_limit must be a positive whole number, not {limit!r}")
        if not isinstance(self.effectors, Effectors | None):
            raise DomainError(f"effectors must be an Effectors, not {self.effectors!r}")
        if self.effectors and (self.simulator or self.machine or self.translation):
            raise DomainError(
                "a domain with effectors needs step and start, and can have no simulator or machine"
            )
        if self.grid is not None:
            self.space.view([self.grid.row, self.grid.col], "the grid")
            self._require_scenes(self.grid)

    def _require_scenes(self, grid: Grid) -> None:
        wanted = self.space.size(self.space.view(grid.scene, "the grid")) if grid.scene else 0
        if len(grid.scenes) != wanted:
            raise DomainError(
                "the grid needs one of its scenes for each value of the variable scene"
            )

    def __repr__(self) -> str:
        return f"Domain({self.name!r}, {len(self.space):,} states, {len(self.actions)} actions)"

    @cached_property
    def space(self) -> StateSpace:
        space = StateSpace.of(self.variables)
        return space if self.translation is None else ObservedSpace.over(space, self.translation)

    @property
    def time_limit(self) -> int | None:
        """A Gymnasium task's step limit. It is part of the task, so values stop there."""
        return None if self.translation is None else self.step_limit

    @cached_property
    def action_views(self) -> tuple[View, ...]:
        declared = self.actions if isinstance(self.actions, Mapping) else {}
        return tuple(self.space.view(declared.get(name), name) for name in self.actions)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        root = self.root or Subtask("Root", list(self.actions))
        views = dict(zip(self.actions, self.action_views, strict=True))
        hierarchy = compile_hierarchy(root, self.space, views, self.discount, self.step_limit)
        effectors = self.effectors.tabulated(hierarchy) if self.effectors else None
        return replace(hierarchy, machine=self.machine, feature=self.feature, effectors=effectors)

    @property
    def source(self) -> Table | Unlisted | Simulator:
        """What episodes are played on."""
        source = self.simulator or self._unlisted or self.table
        assert source is not None
        return source

    @cached_property
    def starts(self) -> Starts | None:
        """Unless only a simulator knows them."""
        return None if self.start is None else starts_of(self.space, self.start)

    @cached_property
    def table(self) -> Table | None:
        """The transitions, if the domain has `step`. They are listed only if they are few."""
        from domains.memo import listed_table

        if self.step is None or self.starts is None:
            return None
        if self._unlisted:
            return self._unlisted.table()
        columns = tabulate(self.space, list(self.actions), self.step)
        return listed_table(columns, self.starts, len(self.actions))

    @cached_property
    def _unlisted(self) -> Unlisted | None:
        from domains.memo import Unlisted

        if self.step is None or self.starts is None or self.effectors:
            return None
        unlisted = Unlisted(self.space, list(self.actions), self.step, self.starts)
        if len(self.space) > MAX_LISTED:
            return unlisted
        # What a step limit puts out of reach can be told only from a listed table.
        if len(self.space) * len(self.actions) <= FEW_SITES or self.step_limit:
            return None
        return unlisted if unlisted.saves_calls() else None
