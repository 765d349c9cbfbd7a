"""A MiniGrid environment as a domain."""

import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from domains.arrays import Ints
from domains.builtin.options import require_whole
from domains.domain import Domain
from domains.errors import DomainError
from domains.gym.adapter import from_gymnasium, maker_of
from domains.gym.live import Env, GymSimulator
from domains.minigrid.layouts import CELLS, CLEAR, SHUT, Layout, layout_of, survey, vetted
from domains.minigrid.reader import Reader, ahead_of, real_action
from domains.space import MAX_LISTED
from domains.table import blame

# The states up to which every layout is learned on. Beyond that, a sample is, which may as well be
# small, since the planner's model holds in the others too.
MOST_STATES, SAMPLE_STATES = 200_000, 40_000
TIME_COST = 0.9  # what MiniGrid takes off its reward of 1 if all the time is used


def from_minigrid(
    env: str | Callable[..., Env],
    *,
    options: Mapping[str, Any] | None = None,
    reset_options: Mapping[str, Any] | None = None,
    layouts: int | None = None,
    discount: float = 1.0,
) -> Domain:
    """A domain that sees a MiniGrid environment's whole grid, with a hierarchy and a map.

    Args:
        env, options, reset_options: As for `from_gymnasium`.
        layouts: Learn on at most this many. By default on all, or a sample if they are too many.
    """
    try:
        from minigrid.minigrid_env import MiniGridEnv  # which registers the ids
    except ModuleNotFoundError:
        raise DomainError("MiniGrid is not installed: run scripts/setup --extra minigrid") from None
    try:
        with ExitStack() as made:
            make, sample = maker_of(env, options or {}, made)
            if not isinstance(grid := sample.unwrapped, MiniGridEnv):
                raise DomainError(f"it is a {type(grid).__name__}, not a MiniGridEnv")
            seeds, is_all = _layouts(_blind(sample), reset_options, layouts)
    except Exception as error:
        raise blame(env if isinstance(env, str) else "the environment", error) from error
    reader, name = Reader.of(tuple(seeds)), sample.spec.id if sample.spec else type(grid).__name__
    wrapped = partial(TrueState, make, reader, seeds, is_all)
    domain = from_gymnasium(
        wrapped,
        reset_options=reset_options,
        variables=reader.variables,
        actions=list(reader.actions),
        root=reader.root(),
        discount=discount,
        grid=reader.grid(),
        name=name if is_all else f"{name} on {len(seeds):,} of its layouts",
        trust_p=False,
    )
    assert domain.translation and isinstance(domain.simulator, GymSimulator)
    return replace(
        domain,
        step_limit=grid.max_steps,
        feature=reader.feature,
        translation=domain.translation._replace(layouts=reader.layouts),
        measured_on=replace(domain.simulator, make=partial(wrapped, spreads_cost=False)),
    )


def _layouts(
    env: Env, reset_options: Mapping[str, Any] | None, wanted: int | None
) -> tuple[dict[Layout, int], bool]:
    """Those to learn on, each with a seed that gives it, and whether that is all of them."""

    def draw(seed: int) -> Layout:
        env.reset(seed=seed, options=dict(reset_options) if reset_options else None)
        return layout_of(env.unwrapped)

    states = len(Reader.of((vetted(draw(0)),)).space)
    if states > MAX_LISTED:
        raise DomainError(f"a layout has {states:,} states; the limit is {MAX_LISTED:,}")
    if wanted is not None:
        require_whole("layouts", wanted, range(1, MAX_LISTED // states + 1))
    most = wanted or max(MOST_STATES // states, 1)
    found = survey(draw, most + 1)
    if len(found) <= most:
        return found, True
    return dict(list(found.items())[: wanted or max(SAMPLE_STATES // states, 1)]), False


def _blind(env: Env) -> Env:
    """Drawing the agent's window takes nine tenths of a step, and nothing here looks through it."""
    vars(env.unwrapped)["gen_obs"] = dict
    return env


class TrueState(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Its observations are the reader's states, and its actions are the reader's.

    MiniGrid's reward falls with the time, which is in no state. With `spreads_cost`, each step pays
    its share of that loss and success pays 1, so an episode that succeeds has the same return.
    """

    def __init__(
        self,
        make: Callable[[], Env],
        reader: Reader,
        seeds: Mapping[Layout, int],
        is_all: bool,
        spreads_cost: bool = True,
    ) -> None:
        super().__init__(_blind(make()))
        self.reader, self.spreads_cost, self.names = reader, spreads_cost, list(reader.actions)
        self.numbers = {layout: number for number, layout in enumerate(seeds)}
        self.seeds, self.is_all, self.layout = list(seeds.values()), is_all, 0
        self.observation_space = gymnasium.spaces.MultiDiscrete(list(reader.space.sizes))
        self.action_space = gymnasium.spaces.Discrete(len(self.names))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Ints, dict[str, Any]]:
        """Of a sample of layouts, the seed picks one. So it does if the survey missed its own."""
        for each in [seed] * self.is_all + [self.seeds[(seed or 0) % len(self.seeds)]]:
            self.env.reset(seed=each, options=options)
            if (layout := layout_of(self.unwrapped)) in self.numbers:
                self.layout = self.numbers[layout]
                return np.array(self.reader.state(self.unwrapped, self.layout)), {}
        raise DomainError("the same seed gives different layouts")

    def step(self, action: int) -> tuple[Ints, float, bool, bool, dict[str, Any]]:
        grid: Any = self.unwrapped
        _, paid, terminated, truncated, _ = self.env.step(real_action(grid, self.names[action]))
        state, reward = self.reader.state(grid, self.layout), float(paid)
        if self.spreads_cost:
            is_success = terminated and reward == grid._reward()
            reward = (1.0 if is_success else reward) - TIME_COST / grid.max_steps
        expected = CELLS[
            self.reader.feature.values[int(math.sumprod(state, self.reader.space.strides))]
        ]
        if not terminated and ahead_of(grid) not in (expected, CLEAR * (expected == SHUT)):
            raise DomainError("an object has moved, and only the key's moves can be read")
        return np.array(state), reward, terminated, truncated, {}
