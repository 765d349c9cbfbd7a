"""What a planner's own actions have done: for each entry, its outcomes, their counts and rewards.

Experience from another economy is *doubted*. It serves until the entry has been tried in this one.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Record, Records, helper, kernel
from economy.agents.entries import ENDS, NONE, Entries, members, restricted
from economy.protocol.messages import NOWHERE, STEP, Terms

MAX_TIMES = np.iinfo(np.int32).max

ENTRY = np.dtype([("tries", np.int64), ("outcome", np.int32), ("doubted", np.bool_)], align=True)
OUTCOME = np.dtype(
    [("count", np.int64), ("reward", np.float64), ("shift", np.int64), ("next", np.int32)],
    align=True,
)
ACTION = np.dtype(
    [
        ("stochastic", np.bool_),  # whether one of its entries has given two results
        ("spread", np.float64),  # the most that a reward has differed from its outcome's mean
    ],
    align=True,
)


class Experience(NamedTuple):
    entries: Records
    outcomes: Records  # a linked list for each entry
    used: Records  # one number: how many outcomes there are
    actions: Records


def no_experience(entries: Entries) -> Experience:
    own = np.zeros(len(entries.action), ENTRY)
    own["outcome"] = NONE
    actions = np.zeros(len(entries.declares), ACTION)
    return Experience(own, np.zeros(0, OUTCOME), np.zeros(1, np.int64), actions)


def refiled(experience: Experience, old: Entries, new: Entries) -> Experience:
    """The same under the entries of a larger layout."""
    own = no_experience(new).entries
    for action in range(len(new.declares)):
        before, after = (each.by_action.of(action) for each in (old, new))
        _, were, are = np.intersect1d(old.state[before], new.state[after], True, True)
        own[after[are]] = experience.entries[before[were]]
    return experience._replace(entries=own)


def with_room(experience: Experience, outcomes: int) -> Experience:
    needed = int(experience.used[0]) + outcomes
    if needed <= len(experience.outcomes):
        return experience
    return experience._replace(outcomes=np.resize(experience.outcomes, 2 * needed))


def without_machine(terms: Terms, reports: Records) -> Records:
    """The reports with only the world's part of each reward."""
    machine = terms.given
    if not (len(reports) and len(machine.reward)):
        return reports
    reports, has_state = reports.copy(), reports["reached"] != NOWHERE
    before, after = terms.seen[reports["line"] % terms.width], reports["reached"]
    earned = (
        machine.reward[after - after % machine.machine_states + before % machine.machine_states]
        * has_state
    )
    # Adding and taking away again changes the last digits, which must not pass for chance.
    rewards, which = np.unique(reports["income"] - earned, return_inverse=True)
    reports["income"] = np.array([float(f"{each:.10g}") for each in rewards])[which]
    return reports


@helper
def located(terms: Terms, entries: Entries, report: Record) -> tuple[int, int]:
    """The entry that a report is about, and the shift that it gave."""
    action = terms.choices[report.line, report.choice].target
    entry = entries.at[report.line % terms.width, action]
    if report.reached == NOWHERE:
        return entry, ENDS
    reached = restricted(report.reached, entries.sizes, entries.declares[action])
    before = entries.state[entry]
    if len(terms.given.feature):  # an entry may then serve states that differ in what it shifts
        seen = terms.seen[report.line % terms.width]
        before = restricted(seen, entries.sizes, entries.declares[action])
    return entry, reached - before


@kernel
def count(
    entries: Entries, experience: Experience, index: int, shift: int, reward: float, times: int
) -> None:
    """There must be room for one more outcome."""
    entry, action = experience.entries[index], experience.actions[entries.action[index]]
    if entry.doubted:
        _confront(entries, experience, index, shift, reward)
    place = _find(experience, index, shift)
    if place == NONE:
        place, action.stochastic = experience.used[0], action.stochastic or entry.tries > 0
        new = experience.outcomes[place]
        new.count, new.reward, new.shift, new.next = 0, reward, shift, entry.outcome
        entry.outcome, experience.used[0] = place, place + 1
    outcome = experience.outcomes[place]
    entry.tries += times
    outcome.count += times
    if reward != outcome.reward:
        action.stochastic, action.spread = True, max(action.spread, abs(reward - outcome.reward))
        outcome.reward += (reward - outcome.reward) * times / outcome.count


@helper
def has_shown(experience: Experience, entry: int, shift: int) -> bool:
    place = experience.entries[entry].outcome
    while place != NONE and experience.outcomes[place].shift != shift:
        place = experience.outcomes[place].next
    return bool(place != NONE)


@helper
def own_tries(entry: Record) -> int:
    return 0 if entry.doubted else int(entry.tries)


@helper
def _find(experience: Experience, index: int, shift: int) -> int:
    """What is found moves to the front, so that the likeliest of many outcomes are met first."""
    entry, outcomes = experience.entries[index], experience.outcomes
    place: int = entry.outcome
    before = NONE
    while place != NONE and outcomes[place].shift != shift:
        before, place = place, outcomes[place].next
    if place != NONE and before != NONE:
        outcomes[before].next, outcomes[place].next = outcomes[place].next, entry.outcome
        entry.outcome = place
    return place


@helper
def _confront(
    entries: Entries, experience: Experience, index: int, shift: int, reward: float
) -> None:
    """A doubted entry gives way to a real try, unless both are of chance and can be added up.

    Where the world has plainly changed for its action, all that is doubted of that action goes.
    """
    action, place = entries.action[index], _find(experience, index, shift)
    entry = experience.entries[index]
    if experience.actions[action].stochastic and place != NONE:
        entry.doubted = False
    elif entry.tries > 1 or (place != NONE and experience.outcomes[place].reward == reward):
        _forget(entry)
    else:
        for other in members(entries.by_action, action):
            if experience.entries[other].doubted:
                _forget(experience.entries[other])


@helper
def _forget(entry: Record) -> None:
    entry.tries, entry.outcome, entry.doubted = 0, NONE, False


def as_steps(entries: Entries, experience: Experience) -> Records:
    """Each outcome that is not doubted, from one of the states that its entry serves."""
    own = experience.entries
    parts, known = [np.zeros(0, STEP)], np.flatnonzero((own["tries"] > 0) & ~own["doubted"])
    places = own["outcome"][known]
    while len(known):
        outcomes, steps = experience.outcomes[places], np.zeros(len(known), STEP)
        steps["state"], steps["action"] = entries.state[known], entries.action[known]
        steps["feature"] = entries.features[known, -1]
        has_ended = outcomes["shift"] == ENDS
        steps["next_state"] = np.where(has_ended, NOWHERE, steps["state"] + outcomes["shift"])
        steps["reward"] = outcomes["reward"]
        is_stochastic = experience.actions["stochastic"][steps["action"]]
        steps["times"] = np.where(is_stochastic, np.minimum(outcomes["count"], MAX_TIMES), 1)
        parts.append(steps)
        more = outcomes["next"] != NONE
        known, places = known[more], outcomes["next"][more]
    return np.concatenate(parts)
