"""A Gymnasium environment as a domain."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from domains.arrays import Ints
from domains.domain import Domain, Grid
from domains.errors import DomainError
from domains.forms import Form, values_of
from domains.gym.entry_point import EntryPoint
from domains.gym.listing import Scout, require_same_listing, true_listing
from domains.gym.live import Env, GymSimulator, hushed
from domains.gym.naming import actions_of, variables_of
from domains.gym.spaces import FormlessError, form_of
from domains.space import MAX_LISTED, StateSpace
from domains.subtask import Subtask
from domains.table import blame
from domains.translation import NO_STATE, Decoder, Translation

Variables = Mapping[str, int | Sequence[str]]
Actions = Sequence[str] | Mapping[str, Sequence[str] | None]

MAX_ACTIONS = 4_096
MAX_VALUES = 100_000  # of one part of an observation
GIVE_DECODE = "give from_gymnasium variables, and a function decode that finds their values"


def from_gymnasium(
    env: str | Callable[..., Env],
    *,
    options: Mapping[str, Any] | None = None,
    reset_options: Mapping[str, Any] | None = None,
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
        reset_options: The `options` of every call to `reset`.
        variables: As in `Domain`. By default there is one for each number in an observation.
        decode: Turns an observation into a value for each of `variables`. With it, observations
            may be of any kind.
        actions: As in `Domain`, in the environment's order. By default, their numbers as text.
        trust_p: Measure on `env.unwrapped.P`, if a trial finds it true. Otherwise by roll-outs.
    """
    label = env if isinstance(env, str) else "the environment"
    try:
        with ExitStack() as made:
            make, sample = maker_of(env, options or {}, made)
            if not isinstance(reset_options, Mapping | None):
                raise DomainError(f"reset_options must be a mapping, not {reset_options!r}")
            action_form = _action_form(sample)
            names = _action_names(actions, action_form)
            form = _observation_form(sample, decode)
            variables = _variables(variables, form, decode)
            space = StateSpace.of(variables)
    except Exception as error:
        raise blame(label, error) from error
    translation = Translation(
        form, _listed(form, decode, space), action_form, np.zeros((0, 2), int)
    )
    simulator = GymSimulator(make, decode, translation, reset_options)
    domain = Domain(
        name=name or (sample.spec.id if sample.spec else type(sample.unwrapped).__name__),
        variables=variables,
        actions=names,
        root=root,
        simulator=simulator,
        discount=discount,
        step_limit=min(_time_limits(sample), default=None),
        grid=grid,
    )
    scout = Scout(simulator.open(space, list(names)))
    with closing(scout.episode):
        listing = true_listing(scout) if trust_p else None
        if listing is None:
            scout.wander()
    if listing is not None:
        with closing(simulator.open(space, list(names))) as other:
            require_same_listing(listing, Scout(other))
    masked = np.array(scout.masked(), np.int64).reshape(-1, 2)
    return dataclasses.replace(
        domain,
        step=listing,
        start=listing.start if listing else None,
        translation=translation._replace(masked=masked),
    )


def _time_limits(env: Env) -> Iterator[int]:
    """From the wrappers, since there may be no spec, or a limit inside the entry point."""
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            yield env._max_episode_steps
        env = env.env


def maker_of(
    env: object, options: Mapping[str, Any], made: ExitStack
) -> tuple[Callable[[], Env], Env]:
    """A function that makes the environment in any process, and one that `made` will close."""
    with hushed():
        if isinstance(env, str):
            sample = made.enter_context(_registered(env, options))
            assert sample.unwrapped.spec is not None
            # Unlike the id, a spec needs no registry in the process that it is sent to. The
            # sample's own would apply again any wrapper that the entry point applies.
            spec = gymnasium.spec(sample.unwrapped.spec.id)
            if isinstance(spec.entry_point, str):
                return partial(_entered, spec, EntryPoint(spec.entry_point), options), sample
            return partial(_registered, spec, options), sample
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


def _entered(spec: EnvSpec, entry_point: EntryPoint, options: Mapping[str, Any]) -> Env:
    return _registered(dataclasses.replace(spec, entry_point=entry_point.creator), options)


def _registered(env: str | EnvSpec, options: Mapping[str, Any]) -> Env:
    """Each gets options of its own, in case it changes them."""
    try:
        return gymnasium.make(env, **{"disable_env_checker": True, **deepcopy(dict(options))})
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv) as error:
        raise DomainError(f"Gymnasium does not offer it: {error}") from error


def _action_form(env: Env) -> Form:
    remedy = "wrap the environment so that it offers a few to choose from"
    try:
        form = form_of(env.action_space)
    except FormlessError as reason:
        raise DomainError(f"its actions are {reason}: {remedy}") from None
    if form.count > MAX_ACTIONS:
        raise DomainError(f"it has {form.count:,} actions; the limit is {MAX_ACTIONS:,}: {remedy}")
    return form


def _action_names(actions: Actions | None, form: Form) -> Actions:
    if actions is None:
        return actions_of(form)
    if len(actions) != form.count:
        raise DomainError(f"it has {form.count} actions, not {len(actions)}")
    return actions


def _observation_form(env: Env, decode: Decoder | None) -> Form | None:
    """None if each observation must go to the decoder as it is met."""
    try:
        form = form_of(env.observation_space)
    except FormlessError as reason:
        if decode is None:
            raise DomainError(f"its observations are {reason}: {GIVE_DECODE}") from None
        return None
    return form if decode is None or form.count <= MAX_LISTED else None


def _variables(given: Variables | None, form: Form | None, decode: Decoder | None) -> Variables:
    if decode is not None or form is None:
        if not callable(decode):
            raise DomainError(f"decode must be a function of an observation, not {decode!r}")
        if given is None:
            raise DomainError("decode needs variables, to name the values that it returns")
        return given
    sizes = [len(part.values) for part in form.parts()]
    if max(sizes) > MAX_VALUES:
        raise DomainError(f"one number of an observation has {max(sizes):,} values: {GIVE_DECODE}")
    if given is not None and list(StateSpace.of(given).sizes) != sizes:
        raise DomainError(f"without decode, variables must have the observation's sizes, {sizes}")
    return given or variables_of(form)


def _listed(form: Form | None, decode: Decoder | None, space: StateSpace) -> Ints | None:
    """What the decoder makes of every observation, so that a stored policy can do without it."""
    if form is None or decode is None:
        return None
    state_of = np.full(form.count, NO_STATE)
    for number, observation in enumerate(values_of(form)):
        with suppress(Exception):  # a fault only if the environment ever gives it
            state_of[number] = space.index(decode(observation))
    return state_of
