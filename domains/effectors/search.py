"""What a situation is worth to the root: a beam search over its tenders, on its children's
forecasts. It looks at who is idle and who contends, and never at joint actions.

A *node* has a head, and a record for each effector. Nodes that differ only in the order of their
effectors count as one.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Ints, Record, Records, allocating, helper
from domains.effector_table import NO_CLAIM
from domains.strategy import NO_FORECAST
from domains.table import ENDED

WIDTH = 64
MOST_PASSES = 400  # each is a tick or a decision; beyond them, an estimate has to do
MOST_JOBS = 10_000  # in a row, beyond which they must be a loop
NEGLIGIBLE = 1e-3  # a discount, after which no more jobs are counted
# In place of a job: the root has yet to decide, or has left it idle until a contract closes.
UNDECIDED, UNHIRED = 0, -1

EFFECTOR = np.dtype(
    [("own", np.int64), ("job", np.int64), ("progress", np.float64), ("yields", np.bool_)],
    align=True,
)
HEAD = np.dtype([("shared", np.int64), ("gain", np.float64), ("weight", np.float64)])


class Outlines(NamedTuple):
    """All that the search knows. Rewards are without that of a tick."""

    forecasts: Records  # (jobs, states), as is the next
    totals: Records
    best_job: Ints  # by state, for an effector that is alone
    own_part: Ints
    tick_reward: float
    discount: float


@allocating
def worth(known: Outlines, shared: int, effectors: Records) -> tuple[float, float]:
    """The best return that it finds, and that if the effectors worked only one at a time.

    All nodes of the beam are at the same tick, or those that lag would look the best.
    """
    room = WIDTH * (len(known.forecasts) + len(effectors))
    heads, nodes = np.zeros((2, room), HEAD), np.zeros((2, room, len(effectors)), EFFECTOR)
    owns, losses = np.zeros(len(effectors), np.int64), np.zeros(room)
    heads[0, 0].shared, heads[0, 0].weight, count = shared, 1.0, 1
    _copy(heads[0, 0], effectors, heads[0, 0], nodes[0, 0])
    best = in_turn = _estimates(known, heads[0, 0], effectors, owns)[1]
    for _ in range(MOST_PASSES):
        children = 0
        for place in range(count):
            head, node = heads[0, place], nodes[0, place]
            children += _branch(known, head, node, heads[1, children:], nodes[1, children:])
        is_due = children == count and _are_ready(known, heads[1, :count], nodes[1])
        for place in range(children):
            head, node = heads[1, place], nodes[1, place]
            if is_due and _has_finished(known, head, node):
                best, losses[place] = max(best, head.gain), np.inf
            else:
                losses[place] = -_estimates(known, head, node, owns)[0]
        count, met = 0, {np.uint64(0)}
        for place in np.argsort(losses[:children]):
            if count == WIDTH or -losses[place] <= best:
                break
            key = _key(heads[1, place], nodes[1, place])
            if key not in met:
                met.add(key)
                _copy(heads[1, place], nodes[1, place], heads[0, count], nodes[0, count])
                count += 1
        if count == 0:
            return best, in_turn
    return _estimates(known, heads[0, 0], nodes[0, 0], owns)[0], in_turn


@helper
def _are_ready(known: Outlines, heads: Records, nodes: Records) -> bool:
    for place, head in enumerate(heads):
        if _first_undecided(nodes[place]) >= 0 or _contested(known, head, nodes[place]) != NO_CLAIM:
            return False
    return True


@helper
def _has_finished(known: Outlines, head: Record, node: Records) -> bool:
    """Play a tick. At a dead end it has finished, with an infinite loss."""
    head.gain += head.weight * known.tick_reward
    is_busy = False
    for effector in node:
        is_busy |= effector.job != UNHIRED
        if effector.job != UNHIRED and not effector.yields and _has_ended(known, head, effector):
            return True
    head.weight *= known.discount
    _close_contracts(known, head, node)
    if not is_busy:
        head.gain = -np.inf
    return not is_busy


@helper
def _has_ended(known: Outlines, head: Record, effector: Record) -> bool:
    """Let an effector work for a tick. A move that is slow to succeed takes several."""
    forecast = known.forecasts[effector.job, head.shared + effector.own]
    if forecast.next_state == NO_FORECAST:  # an earlier one has just done or spoiled its job
        return False
    head.gain += head.weight * (forecast.reward - known.tick_reward)
    effector.progress += forecast.pace
    if effector.progress < 0.5:
        return False
    if _is_final(known, forecast.next_state):
        return True
    effector.own, effector.progress = known.own_part[forecast.next_state], effector.progress - 1
    head.shared = forecast.next_state - effector.own
    return False


@helper
def _close_contracts(known: Outlines, head: Record, node: Records) -> None:
    has_closed = False
    for effector in node:
        effector.yields = False
        forecast = known.forecasts[max(effector.job, 0), head.shared + effector.own]
        if effector.job != UNHIRED and forecast.next_state == NO_FORECAST:
            effector.job, effector.progress, has_closed = UNHIRED, 0.0, True
    for effector in node:
        if has_closed and effector.job == UNHIRED:
            effector.job = UNDECIDED


@helper
def _branch(known: Outlines, head: Record, node: Records, heads: Records, nodes: Records) -> int:
    """Write a node for each way of making the next decision of this tick, and count them."""
    count, undecided = 0, _first_undecided(node)
    if undecided >= 0:
        for job in range(len(known.forecasts) - 1, -1, -1):
            if job == 0 or known.forecasts[job, head.shared + node[undecided].own].value > -np.inf:
                _copy(head, node, heads[count], nodes[count])
                nodes[count, undecided].job, count = job or UNHIRED, count + 1
        return count
    claim = _contested(known, head, node)
    if claim == NO_CLAIM:
        _copy(head, node, heads[0], nodes[0])
        return 1
    for winner in range(len(node)):
        if _claim(known, head, node[winner]) == claim:
            _copy(head, node, heads[count], nodes[count])
            for other in range(len(node)):
                is_rival = other != winner and _claim(known, head, node[other]) == claim
                nodes[count, other].yields |= is_rival
            count += 1
    return count


@helper
def _estimates(known: Outlines, head: Record, node: Records, owns: Ints) -> tuple[float, float]:
    """The return if the remaining work could be shared evenly, and if it is done in turn.

    That work is the open contracts, and then the best job of whoever is best placed, again and
    again.
    """
    shared, lost = head.shared, _idle_ticks(known, head, node)
    ticks = evenly = in_turn = 0.0
    for place, effector in enumerate(node):
        owns[place] = effector.own
    for move in range(MOST_JOBS):
        is_open = move < len(node)
        place = move if is_open else _best_placed(known, shared, owns)
        job = node[place].job if is_open else known.best_job[shared + owns[place]]
        total = known.totals[max(job, 0), shared + owns[place]]
        if is_open and (total.reached == NO_FORECAST or total.ticks == 0):  # its work is wasted
            ticks += known.totals[max(job, 0), head.shared + node[place].own].ticks * (job > 0)
            continue
        if total.reached == NO_FORECAST:
            break
        ticks += total.ticks
        weight = _weight(known, (ticks + lost) / len(node) - 1)
        evenly += weight * total.reward  # which is taken to come with the job's last tick
        in_turn += _weight(known, ticks - 1) * total.reward
        if _is_final(known, total.reached) or weight < NEGLIGIBLE:
            shared_out = _return(known, head, evenly, (ticks + lost) / len(node))
            return shared_out, _return(known, head, in_turn, ticks)
        owns[place] = known.own_part[total.reached]
        shared = total.reached - owns[place]
    return -np.inf, -np.inf


@helper
def _idle_ticks(known: Outlines, head: Record, node: Records) -> float:
    """Those that the idle effectors lose in all, until a contract closes."""
    idle, wait = 0, np.inf
    for effector in node:
        idle += effector.job == UNHIRED
        if effector.job > 0:
            wait = min(wait, known.totals[effector.job, head.shared + effector.own].ticks)
    return idle * wait if wait < np.inf else 0.0


@helper
def _best_placed(known: Outlines, shared: int, owns: Ints) -> int:
    best, most = 0, -np.inf
    for place, own in enumerate(owns):
        value = known.forecasts[known.best_job[shared + own], shared + own].value
        if value > most:
            best, most = place, value
    return best


@helper
def _return(known: Outlines, head: Record, reward: float, ticks: float) -> float:
    if known.discount < 1:
        ticks = (1 - _weight(known, ticks)) / (1 - known.discount)
    return float(head.gain + head.weight * (reward + known.tick_reward * ticks))


@helper
def _weight(known: Outlines, ticks: float) -> float:
    return float(known.discount ** max(ticks, 0.0)) if known.discount < 1 else 1.0


@helper
def _is_final(known: Outlines, state: int) -> bool:
    return bool(state == ENDED or known.forecasts[0, state].done)


@helper
def _first_undecided(node: Records) -> int:
    for place, effector in enumerate(node):
        if effector.job == UNDECIDED:
            return place
    return -1


@helper
def _claim(known: Outlines, head: Record, effector: Record) -> int:
    if effector.job == UNHIRED or effector.yields:
        return NO_CLAIM
    return int(known.forecasts[effector.job, head.shared + effector.own].claim)


@helper
def _contested(known: Outlines, head: Record, node: Records) -> int:
    for place, effector in enumerate(node):
        claim = _claim(known, head, effector)
        for other in range(place * (claim != NO_CLAIM)):
            if _claim(known, head, node[other]) == claim:
                return claim
    return NO_CLAIM


@helper
def _key(head: Record, node: Records) -> np.uint64:
    key = np.uint64(head.shared)
    for each in node:
        code = (each.own << 16) + each.job << 8 | int(4 * each.progress + 2) << 1 | each.yields
        mixed = np.uint64(code) * np.uint64(0x9E3779B97F4A7C15)
        key += (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    return key


@helper
def _copy(head: Record, node: Records, new_head: Record, new_node: Records) -> None:
    new_head.shared, new_head.gain, new_head.weight = head.shared, head.gain, head.weight
    for place in range(len(node)):
        new_node[place] = node[place]
