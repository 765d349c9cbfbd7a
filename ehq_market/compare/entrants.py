"""Who is compared. `maxq c_epsilon=1,10` stands for two entrants, one for each value."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from domains.errors import EhqError
from ehq_market.config.settings import OF_THE_TASK, Settings

MAX_ENTRANTS = 1000
# These say what is compared and where, so they are the same for all.
FIXED = {"algorithm", "seed", "runtime", "address", "agents_per_actor", "timeout"} | OF_THE_TASK
REPEATABLE = {"agents", "pseudo_reward"}

Axis = tuple[str, Sequence[Any]]  # a setting, and the values to try
Choice = tuple[tuple[str, Any], ...]  # one value from each of some axes


class Entrant(NamedTuple):
    label: str
    settings: Settings


def read_axis(word: str) -> Axis:
    key, equals, values = word.partition("=")
    if not (key and equals and values):
        raise EhqError(f"a setting to compare is written KEY=VALUE,VALUE,..., not {word!r}")
    key = key.replace("-", "_")
    return key, [values] if key == "pseudo_reward" else values.split(",")  # it has its own commas


def entrants_of(
    algorithms: Sequence[str], axes: Sequence[Axis], common: Mapping[str, Any]
) -> list[Entrant]:
    """The `axes` apply to each algorithm that reads them and does not set them itself."""
    found: dict[str, Settings] = {}
    unused = {key for key, _ in axes}
    for text in algorithms:
        name, *words = _split(text)
        for own in _choices([read_axis(word) for word in words]):
            base = {**common, "algorithm": name}
            open_keys = _settings(base, own).reads - {key for key, _ in own}
            shared = [axis for axis in axes if axis[0] in open_keys]
            unused -= open_keys
            for choice in _choices(shared):
                label = shlex.join([name, *(f"{key}={value}" for key, value in own + choice)])
                found[label] = _settings(base, own + choice)
                _require_few(len(found))
    if not found:
        raise EhqError("name at least one algorithm to compare")
    if unused:
        raise EhqError(f"{min(unused)} has no effect on any of these algorithms")
    return [Entrant(*each) for each in found.items()]


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text) or [""]
    except ValueError as error:
        raise EhqError(f"cannot read the algorithm {text!r}: {error}") from None


def _choices(axes: Sequence[Axis]) -> Iterator[Choice]:
    for key, values in axes:
        if key in FIXED:
            raise EhqError(f"{key} is the same for a whole comparison")
        if not values:
            raise EhqError(f"{key} has no values to compare")
        if key not in REPEATABLE and sum(other == key for other, _ in axes) > 1:
            raise EhqError(f"{key} is given twice: list its values as {key}=A,B")
    _require_few(math.prod(len(values) for _, values in axes))
    return product(*([(key, value) for value in values] for key, values in axes))


def _settings(base: Mapping[str, Any], choice: Choice) -> Settings:
    values = dict(base)
    for key, value in choice:
        values[key] = [*values.get(key, []), value] if key in REPEATABLE else value
    return Settings.of(values)


def _require_few(entrants: int) -> None:
    if entrants > MAX_ENTRANTS:
        raise EhqError(f"these settings have over {MAX_ENTRANTS:,} combinations")
