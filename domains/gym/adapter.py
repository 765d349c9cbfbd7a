"""A Gymnasium environment as a domain."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from domains.domain import Domain, Grid
from domains.errors import DomainError
from domains.gym.listing import Scout, require_same_listing, true_listing
from domains.gym.live import Decoder, Env, GymSimulator, decoded, hushed
from domains.gym.spaces import action_range, observations, ranges
from domains.space import MAX_LISTED, StateSpace
from domains.subtask import Subtask
from domains.table import blame
from domains.translation import NO_STATE, Translation, parts

Variables = Mapping[str, int | Sequence[str]]
Actions = Sequence[str] | Mapping[str, Sequence[str] | None]


def from_gymnasium(
    env: str | Callable[..., Env],
    *,
    options: Mapping[str, Any] | None = None,
    variables: Variables | None = None,
    decode: Decoder | None = None,
    actions: Actions | None = None,
    root: Subtask | None = None,
    discount: float = 1.0,
    grid: Grid | None = None,
    name: str | None = None,
    trust_p: bool = True,
) -> Domain:
    """A domain whose episodes are played in the real environment.

    Args:
        env: An id, or a function that makes a new environment each time it is called.
        options: Keywords for `gymnasium.make`, or for that function.
        variables: As in `Domain`. By default there is one for each number in an observation.
        decode: Turns an observation into a value for each of `variables`.
        actions: As in `Domain`, in the environment's order. By default, their numbers as text.
        trust_p: Measure on `env.unwrapped.P`, if a trial finds it true. Otherwise by roll-outs.
    """
    label = env if isinstance(env, str) else "the environment"
    try:
        with ExitStack() as made:
            make, sample = _maker(env, options or {}, made)
            space, simulator = _simulator(make, sample, variables, decode)
            names = _action_names(actions, simulator.translation)
    except Exception as error:
        raise blame(label, error) from error
    domain = Domain(
        name=name or (sample.spec.id if sample.spec else type(sample.unwrapped).__name__),
        variables=variables or _plain_variables(ranges(sample.observation_space)),
        actions=names,
        root=root,
        simulator=simulator,
        discount=discount,
        step_limit=min(_time_limits(sample), default=None),
        grid=grid,
    )
    scout = Scout(simulator.open(space, list(names)))
    with closing(scout.episode):
        listing = true_listing(scout, observations(sample.observation_space)) if trust_p else None
        if listing is None:
            scout.wander()
    if listing is not None:
        with closing(simulator.open(space, list(names))) as other:
            require_same_listing(listing, Scout(other), observations(sample.observation_space))
    masked = np.array(scout.masked(), np.int32).reshape(-1, 2)
    return dataclasses.replace(
        domain,
        step=listing.step if listing else None,
        start=listing.start if listing else None,
        translation=simulator.translation._replace(masked=masked),
    )


def _time_limits(env: Env) -> Iterator[int]:
    """From the wrappers, since there may be no spec, or a limit inside the entry point."""
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            yield env._max_episode_steps
        env = env.env


def _maker(
    env: object, options: Mapping[str, Any], made: ExitStack
) -> tuple[Callable[[], Env], Env]:
    """A function that makes the environment in any process, and one that `made` will close."""
    with hushed():
        if isinstance(env, str):
            sample = made.enter_context(_registered(env, options))
            assert sample.unwrapped.spec is not None
            # Unlike the id, a spec needs no registry in the process that it is sent to. The
            # sample's own would apply again any wrapper that the entry point applies.
            return partial(_registered, gymnasium.spec(sample.unwrapped.spec.id), options), sample
        if not callable(env):
            raise DomainError(
                f"give an id or a function that makes one, not a {type(env).__name__}"
            )
        sample, other = (made.enter_context(_required_env(env(**options))) for _ in range(2))
    if sample.unwrapped is other.unwrapped:
        raise DomainError("the function must make a new one at each call, as each world needs one")
    return partial(env, **options), sample


def _required_env(given: object) -> Env:
    if isinstance(given, gymnasium.Env):
        return given
    if any(kind.__module__ == "gym.core" for kind in type(given).__mro__):
        raise DomainError("it follows the old Gym API: derive it from gymnasium.Env, not gym.Env")
    raise DomainError(f"the function gives a {type(given).__name__}, not a gymnasium.Env")


def _registered(env: str | EnvSpec, options: Mapping[str, Any]) -> Env:
    """Each gets options of its own, in case it changes them."""
    try:
        return gymnasium.make(env, **{"disable_env_checker": True, **deepcopy(dict(options))})
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv) as error:
        raise DomainError(f"Gymnasium does not offer it: {error}") from error


def _simulator(
    make: Callable[[], Env], sample: Env, variables: Variables | None, decode: Decoder | None
) -> tuple[StateSpace, GymSimulator]:
    values = ranges(sample.observation_space)
    lows, sizes = [each.start for each in values], [len(each) for each in values]
    count = math.prod(sizes)
    if count > MAX_LISTED:
        raise DomainError(f"it has {count:,} observations; the limit is {MAX_LISTED:,}")
    if decode is not None and variables is None:
        raise DomainError("decode needs variables, to name the values that it returns")
    space = StateSpace.of(variables or _plain_variables(values))
    if decode is None and list(space.sizes) != sizes:
        raise DomainError(f"without decode, variables must have the observation's sizes, {sizes}")
    state_of = np.arange(count, dtype=np.int32)
    if decode is not None:
        state_of[:] = NO_STATE
        for number, observation in enumerate(observations(sample.observation_space)):
            with suppress(DomainError):  # a fault only if the environment ever gives it
                state_of[number] = decoded(decode, observation, space)
    actions = np.array(action_range(sample.action_space))
    nothing_masked = np.zeros((0, 2), np.int32)
    translation = Translation(np.array(lows), np.array(sizes), state_of, actions, nothing_masked)
    return space, GymSimulator(make, decode or parts, translation)


def _plain_variables(values: list[range]) -> Variables:
    names = ["observation"] if len(values) == 1 else [f"x{part}" for part in range(len(values))]
    return {
        name: [str(value) for value in each] if each.start else len(each)
        for name, each in zip(names, values, strict=True)
    }


def _action_names(actions: Actions | None, translation: Translation) -> Actions:
    if actions is None:
        return [str(action) for action in translation.actions]
    if len(actions) != len(translation.actions):
        raise DomainError(f"it has {len(translation.actions)} actions, not {len(actions)}")
    return actions
