"""Python evaluates annotations lazily, so they may name what only a type checker imports."""

import inspect
import pickle
import pydoc
import subprocess
import sys

import pytest

import ehq_market
from actors.payload import pack
from ehq_market import EhqError, run
from ehq_market.config.loading import find_domain, find_in_file

TASK = """
import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import gymnasium
import numpy as np

from ehq_market import END, Domain, Extensions, Sampler, Subtask, Trader, from_gymnasium

if TYPE_CHECKING:
    from hints import Action, Bids, Count, Generator, State

type Cell = Count
type Pair[T] = tuple[T, Count]


class Prize(NamedTuple):
    amount: Count


@dataclass(frozen=True)
class Corridor:
    last: Count
    prizes: list[Prize | Count]

    def step(self, s: State, action: Action, rng: Generator) -> State | None:
        if action == "ring":
            return (END, self.prizes[0].amount) if s.cell == self.last else (s, -1)
        return s._replace(cell=min(s.cell + 1, self.last)), -1


@dataclass(slots=True)
class Start[T: Count]:
    cell: Cell

    def __call__(self, rng: Generator) -> np.no_such_name:
        return same((self.cell,))


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments: Count, scale: Count = 1):
        return function(*arguments) * scale

    return wrapper


@logged
def same[T: State](value: T, unused: Pair[Cell] = None) -> T:
    return value


def domain(last: Count = 3) -> Domain:
    def is_there(s: State) -> Count:
        return s.cell == last

    return Domain(
        variables={"cell": last + 1},
        actions=["right", "ring"],
        simulator=Sampler(Start(0), Corridor(last, [Prize(10)]).step),
        root=Subtask("Root", [Subtask("Walk", ["right"], until=is_there), "ring"]),
    )


class Bell(gymnasium.Env):
    rung: Count
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed: Count = None, options: State = None) -> State:
        super().reset(seed=seed)
        return 0, {}

    def step(self, action: Action) -> State:
        return 1, float(action), True, False, {}


def bell() -> State:
    return from_gymnasium(Bell)


class Idler(Trader):
    price: Count = -100

    def bid(self, line: Count) -> Count:
        return self.price

    def choose(self, line: Count) -> Action:
        return 0

    def learn(self, experience: State) -> None:
        pass


def first_price(bids: Bids) -> tuple[Count, Count]:
    return bids.argmax(), bids.max()


mine = Extensions(agents={"Walk": [Idler]}, auction=first_price)
everything = domain(), bell(), mine
"""

ELSEWHERE = """
import pickle, sys

corridor, bell, mine = pickle.load(sys.stdin.buffer)
for domain in (corridor, bell):
    episode = domain.simulator.open(domain.space, list(domain.actions))
    episode.reset(0)
    print(episode.step(1).reward)
print(mine.agents["Walk"][0].bid(mine.agents["Walk"][0], 0), mine.auction.__name__)
"""


@pytest.fixture
def task(tmp_path):
    (path := tmp_path / "task.py").write_text(TASK)
    return path


def test_a_factory_its_conditions_a_trader_and_a_rule_run(task, tmp_path):
    own = {"extensions": f"{task}:mine", "option": ["last=2"], "out": tmp_path / "run"}
    assert run(f"{task}:domain", runtime="local", steps=200, **own).value == 8
    with pytest.raises(EhqError, match="no option 'first'; it has last"):
        find_domain(f"{task}:domain", {"first": 1})


def test_they_reach_a_process_that_cannot_import_them(task):
    everything = find_in_file(f"{task}:everything")
    [payload] = pack([everything], with_code=True)
    command = [sys.executable, "-c", ELSEWHERE]
    printed = subprocess.check_output(command, input=payload.contents)
    assert printed.split() == [b"-1.0", b"1.0", b"-100", b"first_price"]


def test_our_public_names_have_signatures_and_help():
    for thing in (getattr(ehq_market, name) for name in ehq_market.__all__):
        pydoc.render_doc(thing)
        for name, each in [("", thing), *inspect.getmembers(thing)]:
            if inspect.isfunction(each) and (name == "__init__" or not name.startswith("_")):
                inspect.signature(each)


def test_annotations_that_can_be_evaluated_travel():
    def double(number: int) -> float:
        return 2.0 * number

    [payload] = pack([double], with_code=False)
    assert pickle.loads(payload.contents).__annotations__ == {"number": int, "return": float}
