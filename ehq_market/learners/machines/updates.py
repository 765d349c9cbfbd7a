"""Q-learning with counterfactual experience: each step of the world updates every table, as if the
machine had been in that table's state.

A table of `crm` goes on into the table of the next machine state. A table of `hrm` is an option. It
stops there, with a bonus if that state is its aim, and a higher level learns which to pick.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Record, Records, helper, kernel
from domains.sampling.environments import Environment
from domains.sampling.generator import below, uniform
from domains.simulator import REFUSAL, REFUSED
from domains.table import ENDED
from economy.learning.cooling import cooled
from economy.learning.episodes import CUT, FINISHED
from ehq_market.learners.machines.options import NO_AIM

NONE = -1
UNDER_CHANCE = 15.0  # alpha's constant, unless one is given

STATUS = np.dtype(
    [
        ("random", np.uint64),
        *((name, np.int64) for name in ("steps", "episodes", "closed", "began", "first_tries")),
        *((name, np.int64) for name in ("state", "table")),  # NONE between episodes, and options
        ("picked_in", np.int64),  # the world's state when the option under way began
        *((name, np.float64) for name in ("reward", "returns", "drift", "scale")),
        # Discounted sums of the rewards so far, and the next one's weight.
        *((name, np.float64) for name in ("earned", "weight", "option_earned", "option_weight")),
        ("stochastic", np.bool_),
    ],
    align=True,
)
TRIED = np.dtype([("tries", np.int64), ("reached", np.int64), ("reward", np.float64)])


class Task(NamedTuple):
    """All that the learner is told."""

    tables: Ints  # the machine state and the aim of each
    first_table: Ints  # by machine state, and one more
    events: Ints  # by state of the world
    following: Ints
    reward: Floats
    is_over: Bools  # (states of the world, machine states)
    bonus: float
    discount: float
    horizon: int
    c_alpha: float  # 0 if it is left open
    c_epsilon: float
    by_visits: bool


class Memory(NamedTuple):
    status: Records  # one element
    q: Floats  # (tables, states of the world, actions)
    tried: Records  # (states of the world, actions), with the latest outcome
    visits: Ints  # (tables, states of the world)
    option_q: Floats  # (states of the world, tables)
    picks: Ints  # likewise
    journal: Records


@kernel
def play(environment: Environment, task: Task, memory: Memory, until: int) -> None:
    status = memory.status[0]
    while status["steps"] < until and status["closed"] < len(memory.journal):
        if status["state"] == NONE:
            _begin(task, memory, environment.start(0, status, int(status["episodes"])))
        else:
            action = _act(task, memory)
            state, reward, cut_short = environment.take(0, status, status["state"], action)
            _observe(task, memory, action, state, reward, cut_short)


@kernel
def _begin(task: Task, memory: Memory, state: int) -> None:
    status = memory.status[0]
    status.state, status.table, status.began = state, NONE, status.steps
    status.episodes, status.reward, status.earned, status.weight = status.episodes + 1, 0, 0, 1
    if task.is_over[divmod(state, len(task.following))]:
        _close(memory, FINISHED)


@kernel
def _act(task: Task, memory: Memory) -> int:
    status = memory.status[0]
    world, stage = divmod(status.state, len(task.following))
    if status.table == NONE:
        own = slice(task.first_table[stage], task.first_table[stage + 1])
        picks = int(memory.picks[world, own].sum())
        status.table = own.start + _choose(task, status, memory.option_q[world, own], picks)
        status.picked_in, status.option_earned, status.option_weight = world, 0, 1
    memory.visits[status.table, world] += 1
    visits = int(memory.visits[status.table, world])
    return _choose(task, status, memory.q[status.table, world], visits)


@helper
def _choose(task: Task, status: Record, values: Floats, visits: int) -> int:
    """Epsilon-greedy, with ties broken at random."""
    if uniform(status) < cooled(visits if task.by_visits else status.steps, task.c_epsilon):
        return below(status, len(values))
    best, chosen, ties = _best(values), 0, 0
    for choice, value in enumerate(values):
        ties += value == best
        if value == best and below(status, ties) == 0:
            chosen = choice
    return chosen


@helper
def _best(values: Floats) -> float:
    best = -np.inf
    for value in values:
        best = max(best, value)
    return best


@kernel
def _observe(task: Task, memory: Memory, action: int, state: int, reward: float, cut: bool) -> None:
    status, stages = memory.status[0], len(task.following)
    world, stage = divmod(status.state, stages)
    reached, next_stage = divmod(state, stages) if state >= 0 else (state, stage)
    own = reward - task.reward[stage, task.events[reached]] if state >= 0 else reward
    _update_tables(task, memory, world, action, reached, own)
    status.steps, status.reward = status.steps + 1, status.reward + reward
    status.scale = max(status.scale, abs(reward))
    status.earned += status.weight * reward
    status.option_earned += status.option_weight * reward
    status.weight, status.option_weight = (
        status.weight * task.discount,
        status.option_weight * task.discount,
    )
    is_over = state == ENDED or (state >= 0 and task.is_over[reached, next_stage])
    if is_over or next_stage != stage:
        own_options = slice(task.first_table[next_stage], task.first_table[next_stage + 1])
        _update_option(
            task, memory, 0.0 if is_over else _best(memory.option_q[reached, own_options])
        )
    if state != REFUSED:
        status.state = state
    if is_over or cut or status.steps - status.began >= task.horizon:
        if not is_over and status.table != NONE:  # it would have gone on
            _update_option(task, memory, memory.option_q[status.state // stages, status.table])
        _close(memory, FINISHED if is_over else CUT)


@helper
def _update_tables(
    task: Task, memory: Memory, world: int, action: int, reached: int, reward: float
) -> None:
    """`reward` is the world's own."""
    status, tried = memory.status[0], memory.tried[world, action]
    is_same = tried.reached == reached and abs(tried.reward - reward) <= 1e-9 * status.scale
    status.stochastic |= tried.tries > 0 and not is_same
    status.first_tries += tried.tries == 0
    alpha = _alpha(task, status, tried.tries)
    tried.tries, tried.reached, tried.reward = tried.tries + 1, reached, reward
    for table in range(len(task.tables)):
        target = REFUSAL if reached == REFUSED else reward
        if reached >= 0:
            target += _onward(task, memory, table, reached)
        change = alpha * (target - memory.q[table, world, action])
        memory.q[table, world, action] += change
        status.drift += abs(change) * (reached != REFUSED)


@helper
def _onward(task: Task, memory: Memory, table: int, reached: int) -> float:
    """What the machine pays a table for a step into this state, and the value from there."""
    (stage, aim), event = task.tables[table], task.events[reached]
    following, worth = task.following[stage, event], task.reward[stage, event]
    if aim != NO_AIM and following != stage:
        return float(worth + task.bonus * (following == aim))
    if not task.is_over[reached, following]:
        table = table if following == stage else task.first_table[following]
        worth += task.discount * _best(memory.q[table, reached])
    return float(worth)


@helper
def _update_option(task: Task, memory: Memory, onward: float) -> None:
    status = memory.status[0]
    at = status.picked_in, status.table
    # An option's result varies while it is being learned, so even without chance this averages.
    alpha = cooled(memory.picks[at], task.c_alpha or UNDER_CHANCE)
    target = status.option_earned + status.option_weight * onward
    memory.option_q[at] += alpha * (target - memory.option_q[at])
    memory.picks[at] += 1
    status.table = NONE


@helper
def _alpha(task: Task, status: Record, tries: int) -> float:
    if not (task.c_alpha or status.stochastic):
        return 1.0
    return cooled(tries if task.by_visits else status.steps, task.c_alpha or UNDER_CHANCE)


@helper
def _close(memory: Memory, ending: int) -> None:
    status = memory.status[0]
    row = memory.journal[status.closed]
    row.episode, row.steps = status.episodes - 1, status.steps - status.began
    row.reward, row.ending = status.reward, ending
    status.closed, status.returns = status.closed + 1, status.returns + status.earned
    status.state = NONE
