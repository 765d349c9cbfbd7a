"""A planner's private model of its own actions: counts of outcomes, and mean rewards.

An *entry* is an action together with the values of the variables that it declares, so one entry
can serve many positions, in every context. An outcome is kept as a shift of the view's index, which
is the same for all of them.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Ints, Records, inlined, kernel
from economy.learning.snapshots import Saved
from economy.protocol.messages import ACT, NOWHERE, STEP, Terms

NONE = -1
ENDS = np.iinfo(np.int32).min  # the shift of an outcome that ends the episode
MAX_TIMES = np.iinfo(np.int32).max

ENTRY = np.dtype(
    [
        ("reward", np.float64),
        ("tries", np.int64),
        ("outcome", np.int32),
        ("stale", np.bool_),
        ("met", np.bool_),
        ("doubted", np.bool_),  # learned in another economy, and not yet tried in this one
    ],
    align=True,
)
OUTCOME = np.dtype([("count", np.int64), ("shift", np.int32), ("next", np.int32)])
LINK = np.dtype([("position", np.int32), ("next", np.int32)])
TALLY = np.dtype(
    [
        (name, np.int64)
        for name in (
            "outcomes",
            "links",
            "stale",
            "lessons",
            "discoveries",
            "firsts",
            "was_stochastic",  # in the economy that its doubted entries come from
            "stochastic",
            "untried",
        )
    ]
)


class Groups(NamedTuple):
    """The members of group `g` are `members[first[g]:first[g + 1]]`."""

    first: Ints
    members: Ints


def grouped(groups: Ints, members: Ints, count: int) -> Groups:
    order = np.argsort(groups, kind="stable")
    first = np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))])
    return Groups(first.astype(np.int32), members[order].astype(np.int32))


class Model(NamedTuple):
    entry_at: Ints  # (positions, actions); NONE where the action is never an choice
    positions: Groups  # by entry
    examples: Ints  # (entries, 2) a line and a slot at which each is an choice
    entries: Saved[Records]
    outcomes: Saved[Records]  # a linked list for each entry
    first_link: Saved[Ints]  # by view state
    links: Saved[Records]  # by view state, a linked list of the positions known to lead to it
    stale: Saved[Ints]  # the entries that have changed enough to plan again
    tally: Saved[Records]  # one element


LEARNED = ("entries", "outcomes", "first_link", "links", "stale", "tally")  # the fields that change


def empty_model(terms: Terms) -> Model:
    lines, slots = np.nonzero(terms.choices["kind"] == ACT)
    possible = np.zeros((terms.width, terms.declared.shape[1]), np.bool_)
    possible[lines % terms.width, terms.choices["target"][lines, slots]] = True
    positions, actions = np.nonzero(possible)
    keys = terms.declared[terms.seen[positions], actions] * np.int64(possible.shape[1]) + actions
    distinct, entry = np.unique(keys, return_inverse=True)
    entry_at = np.full(possible.shape, NONE, np.int32)
    entry_at[positions, actions] = entry
    examples = np.zeros((len(distinct), 2), np.int32)
    at_choices = entry_at[lines % terms.width, terms.choices["target"][lines, slots]]
    examples[at_choices] = np.stack([lines, slots], axis=1)
    entries = np.zeros(len(distinct), ENTRY)
    entries["outcome"] = NONE
    return Model(
        entry_at,
        grouped(entry, positions, len(entries)),
        examples,
        entries,
        outcomes=np.zeros(len(entries) + 1, OUTCOME),
        first_link=np.full(len(terms.declared), NONE, np.int32),
        links=np.zeros(len(positions) + 1, LINK),
        stale=np.zeros(len(entries), np.int32),
        tally=np.zeros(1, TALLY),
    )


def learn(model: Model, terms: Terms, reports: Records, tries: int, stochastic: bool) -> Model:
    """Count the reports, in a model that has been given more room if it needed any."""
    while (counted := _count(model, terms, reports, tries, stochastic)) < len(reports):
        reports = reports[counted:]
        outcomes, links = (np.resize(pool, 2 * len(pool)) for pool in (model.outcomes, model.links))
        model = model._replace(outcomes=outcomes, links=links)
    return model


def as_steps(model: Model, terms: Terms) -> Records:
    """Each outcome that the model knows, from one of the states that its entry serves."""
    is_known = (model.entries["tries"] > 0) & ~model.entries["doubted"]
    parts, entries = [np.zeros(0, STEP)], np.flatnonzero(is_known)
    places = model.entries["outcome"][entries]
    while len(entries):
        (lines, slots), outcomes = model.examples[entries].T, model.outcomes[places]
        steps = np.zeros(len(entries), STEP)
        steps["state"] = states = terms.seen[lines % terms.width]
        steps["next_state"] = np.where(
            outcomes["shift"] == ENDS, NOWHERE, states + outcomes["shift"]
        )
        steps["action"] = terms.choices["target"][lines, slots]
        steps["reward"] = model.entries["reward"][entries]
        steps["times"] = (
            np.minimum(outcomes["count"], MAX_TIMES) if model.tally["stochastic"] else 1
        )
        parts.append(steps)
        more = outcomes["next"] != NONE
        entries, places = entries[more], outcomes["next"][more]
    return np.concatenate(parts)


@kernel
def _count(model: Model, terms: Terms, reports: Records, tries: int, stochastic: bool) -> int:
    """Returns how many of the reports there was room for."""
    tally = model.tally[0]
    for counted, report in enumerate(reports):
        action = terms.choices[report.line, report.choice].target
        position, reached = report.line % terms.width, report.next_line % terms.width
        index = model.entry_at[position, action]
        entry, shift = model.entries[index], ENDS
        if reached != terms.width - 1:
            shift = terms.declared[reached, action] - terms.declared[terms.seen[position], action]
        outcome = entry.outcome
        while outcome != NONE and model.outcomes[outcome].shift != shift:
            outcome = model.outcomes[outcome].next
        is_wanted = entry.tries < tries or entry.doubted
        if entry.doubted:
            is_refuted = outcome == NONE or (
                report.income != entry.reward and not tally.was_stochastic
            )
            if is_refuted or not tally.stochastic:
                _retract(
                    model,
                    terms,
                    index,
                    is_refuted and not (tally.was_stochastic or tally.stochastic),
                )
                outcome = NONE
            entry.doubted = False
        is_new = outcome == NONE
        if is_new:
            if not _add_outcome(model, terms, index, shift):
                return counted
            outcome = entry.outcome
        if entry.tries > 0 and (is_new or report.income != entry.reward):
            tally.stochastic = True
        if is_new:
            _meet(model, terms, report.line)
            _meet(model, terms, report.next_line)
        tally.firsts += entry.tries == 0
        tally.untried -= entry.tries == 0
        model.outcomes[outcome].count += report.steps
        entry.tries += report.steps
        entry.reward += (report.income - entry.reward) / (entry.tries / report.steps)
        tally.discoveries += is_new
        has_doubled = stochastic and entry.tries & (entry.tries - 1) == 0
        if is_new or is_wanted or has_doubled:
            tally.lessons += 1
            if not entry.stale:
                entry.stale, model.stale[tally.stale] = True, index
                tally.stale += 1
    return len(reports)


@kernel
def _retract(model: Model, terms: Terms, tested: int, everywhere: bool) -> None:
    """A doubted entry gives way to experience, unless both are of chance and so can be pooled.
    Where the world has plainly changed for its action, all that is doubted of that action goes."""
    action = terms.choices[model.examples[tested, 0], model.examples[tested, 1]].target
    for index in range(len(model.entries)) if everywhere else range(tested, tested + 1):
        entry, (line, slot) = model.entries[index], model.examples[index]
        if entry.doubted and terms.choices[line, slot].target == action:
            entry.tries, entry.reward, entry.outcome = 0, 0.0, NONE
            entry.doubted = entry.met = False


@kernel
def _meet(model: Model, terms: Terms, line: int) -> None:
    """Count the line's actions as untried, unless they have been met before."""
    for choice in terms.choices[line]:
        if choice.kind == ACT:
            entry = model.entries[model.entry_at[line % terms.width, choice.target]]
            model.tally[0].untried += not entry.met
            entry.met = True


@inlined
def members(groups: Groups, group: int) -> Ints:
    return groups.members[groups.first[group] : groups.first[group + 1]]


@kernel
def _add_outcome(model: Model, terms: Terms, index: int, shift: int) -> bool:
    tally, positions = model.tally[0], members(model.positions, index)
    if tally.outcomes == len(model.outcomes) or tally.links + len(positions) > len(model.links):
        return False
    entry, outcome = model.entries[index], model.outcomes[tally.outcomes]
    outcome.count, outcome.shift, outcome.next = 0, shift, entry.outcome
    entry.outcome = tally.outcomes
    tally.outcomes += 1
    if shift != ENDS:
        for position in positions:
            reached, link = terms.seen[position] + shift, model.links[tally.links]
            link.position, link.next = position, model.first_link[reached]
            model.first_link[reached] = tally.links
            tally.links += 1
    return True
