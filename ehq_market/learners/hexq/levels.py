"""HEXQ's decomposition (section 3), from samples alone.

Variables are taken in the order of how often they change, and each level has one or more. Its
*places* are the values of its variables together with the block of the level below, and its
*options* are that level's exits, or at the bottom the actions. An option is an *exit* at a place if
it may change a higher variable, end the episode, or turn out differently in another context.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, Records
from domains.compiler import MAX_DEPTH
from domains.space import StateSpace, View
from domains.table import ENDED
from ehq_market.learners.hexq.blocks import Moves, partition
from ehq_market.learners.hexq.invariance import judge
from ehq_market.learners.hexq.samples import Samples

NO_EXIT = -1
# `state` has 0 in every higher variable, and `action` is the one that completes the exit.
EXIT = np.dtype([(name, np.int64) for name in ("place", "option", "state", "action")])

MOST_EXITS = 128  # of one level
MOST_CHOICES = 50_000_000  # subtasks x states x children, which running a hierarchy tabulates
MOST_EXIT_SHARE = 0.4  # of a level's pairs: beyond it, little is left to reuse
# Under chance: the tries wanted of each pair over all contexts, and the most for a doubt.
POOLED_TRIES, DOUBT_TRIES = 32, 64
PROBE_TRIES, PROBED = 64, 4  # of each action next to an exit, spread over this many contexts


@dataclass(frozen=True, eq=False)
class Level:
    variables: View
    view: View  # with the variables of the levels below
    place: Ints  # by state
    offered: Bools  # (places, options): whether the option can be started there
    block: Ints  # by place
    exits: Records  # the top level has none

    @property
    def exit_at(self) -> Ints:
        """(places, options). The number of an exit, or NO_EXIT."""
        numbers = np.full(self.offered.shape, NO_EXIT)
        numbers[self.exits["place"], self.exits["option"]] = np.arange(len(self.exits))
        return numbers


class Outline(NamedTuple):
    """What a later look at more samples must keep of a level."""

    variables: View
    exits: Records


def options_taken(levels: Sequence[Level], rows: Records) -> Ints:
    """The exit of the last of these levels that each row completes, or NO_EXIT; else its action."""
    option: Ints = rows["action"]
    for level in levels:
        above = level.exit_at[level.place[rows["state"]], option]
        option = np.where(option == NO_EXIT, NO_EXIT, above)
    return option


def heights_of(levels: Sequence[Level], rows: Records) -> Ints:
    """The level at which each row is an ordinary move, being an exit of all those below."""
    heights = np.zeros(len(rows), np.int64)
    for count in range(1, len(levels)):
        heights += options_taken(levels[:count], rows) != NO_EXIT
    return heights


def by_frequency(space: StateSpace, samples: Samples) -> list[int]:
    """The variables, those first that change most often when all pairs are tried equally."""
    rows = samples.outcomes[samples.outcomes["next"] != ENDED]
    weight = rows["count"] / samples.tries[rows["state"], rows["action"]]
    before, after = (np.unravel_index(rows[end], space.sizes) for end in ("state", "next"))
    changes = [weight[old != new].sum() for old, new in zip(before, after, strict=True)]
    return sorted(range(len(changes)), key=lambda variable: -changes[variable])


class Decomposer:
    """Builds the levels from the bottom up, and notes which further tries would settle doubts."""

    def __init__(self, space: StateSpace, samples: Samples) -> None:
        self.space, self.samples = space, samples
        self.levels: list[Level] = []
        # Tries in all, by (state, action): to decide the tests, and to look for rare exits.
        self.wanted, self.probes = np.zeros((2, *samples.tries.shape), np.int64)

    def decompose(self) -> list[Level]:
        """Give each level the fewest variables that make it worth having."""
        left = by_frequency(self.space, self.samples)
        while len(self.levels) < MAX_DEPTH - 1:
            outlines = (Outline(group, np.zeros(0, EXIT)) for group in _groups(left))
            if not any(self._add(outline, choosy=True) for outline in outlines):
                break
            left = [variable for variable in left if variable not in self.levels[-1].variables]
        return self._crowned()

    def revise(self, outlines: Sequence[Outline]) -> list[Level]:
        """The same levels below the top with any exits since found; if too many, a single level."""
        if not all(self._add(outline, choosy=False) for outline in outlines):
            self.levels = []
        return self._crowned()

    def _crowned(self) -> list[Level]:
        below = self.levels[-1].view if self.levels else ()
        return [*self.levels, self._blank(self.space.outside(below))]

    def _blank(self, variables: View) -> Level:
        """The next level, with one block and no exits."""
        place = self.space.project(variables, np.arange(len(self.space)))
        values = self.space.size(variables)
        view, offered = variables, np.ones((values, self.samples.actions), np.bool_)
        if self.levels:
            below = self.levels[-1]
            view = tuple(sorted(below.view + view))
            place = below.block[below.place] * values + place
            blocks = np.repeat(np.arange(below.block.max() + 1), values)
            offered = blocks[:, None] == below.block[below.exits["place"]]
        block = np.zeros(len(offered), np.int64)
        return Level(variables, view, place, offered, block, np.zeros(0, EXIT))

    def _add(self, outline: Outline, choosy: bool) -> bool:
        """Put a level on top, unless it is too large or, if `choosy`, not worth having."""
        level, rows = self._blank(outline.variables), self.samples.outcomes
        option = options_taken(self.levels, rows)
        rows, option = rows[option != NO_EXIT], option[option != NO_EXIT]
        moves = Moves(level.place[rows["state"]], option, level.place[rows["next"]])
        context = self.space.restrict(self.space.outside(level.view), np.arange(len(self.space)))
        tried, is_exit = np.zeros((2, *level.offered.shape), np.bool_)
        tried[moves.place, option] = True
        kept = outline.exits
        is_exit[level.place[kept["state"]], options_taken(self.levels, kept)] = True
        leaves = (rows["next"] == ENDED) | (context[rows["next"]] != context[rows["state"]])
        is_exit[moves.place[leaves], option[leaves]] = True
        has_contexts = len(np.unique(context[self.samples.known])) > 1
        if choosy and not (has_contexts and _is_worth_having(tried, is_exit)):
            return False
        doubtful = self._test(level, rows, moves, is_exit)
        block = partition(moves, is_exit, MOST_EXITS)
        if block is None or not self._fits(is_exit):
            return False
        if choosy and not _is_worth_having(tried, is_exit):
            return False
        self._wish(rows, moves, is_exit, doubtful)
        if not self.levels:
            self._probe(level, rows[leaves & self.samples.stochastic[rows["action"]]], is_exit)
        exits = self._exits(level, rows, moves, is_exit)
        self.levels.append(replace(level, block=block, exits=exits))
        return True

    def _exits(self, level: Level, rows: Records, moves: Moves, is_exit: Bools) -> Records:
        """The marked pairs, each with the state and action of the first row that shows it."""
        pairs, first = np.unique(moves.place * is_exit.shape[1] + moves.option, return_index=True)
        examples = rows[first[is_exit.ravel()[pairs]]]
        exits = np.zeros(is_exit.sum(), EXIT)
        exits["place"], exits["option"] = np.nonzero(is_exit)
        exits["state"] = self.space.restrict(level.view, examples["state"])
        exits["action"] = examples["action"]
        return exits

    def _test(self, level: Level, rows: Records, moves: Moves, is_exit: Bools) -> Records:
        """Mark the pairs that are not invariant, and return the rows that are in doubt."""
        inside = ~is_exit[moves.place, moves.option]
        rows, place, option = rows[inside], moves.place[inside], moves.option[inside]
        values = np.unravel_index(rows["state"], self.space.sizes)
        varies, doubtful = judge(
            rows,
            case=place * is_exit.shape[1] + option,
            result=self.space.project(level.view, rows["next"]),
            higher=[values[variable] for variable in self.space.outside(level.view)],
            stochastic=self.samples.stochastic[rows["action"]],
        )
        is_exit[place[varies], option[varies]] = True
        return rows[doubtful & ~is_exit[place, option]]

    def _fits(self, is_exit: Bools) -> bool:
        counts = [*(len(level.exits) for level in self.levels), int(is_exit.sum())]
        choices = (sum(counts) + 1) * len(self.space) * max(self.samples.actions, *counts)
        return counts[-1] > 0 and choices <= MOST_CHOICES

    def _wish(self, rows: Records, moves: Moves, is_exit: Bools, doubtful: Records) -> None:
        tries = self.samples.tries
        case = moves.place * is_exit.shape[1] + moves.option
        at = rows["state"], rows["action"]
        contexts = np.rint(np.bincount(case, rows["count"] / tries[at]))[case]
        is_short = np.bincount(case, rows["count"])[case] < POOLED_TRIES
        is_short &= self.samples.stochastic[rows["action"]] & ~is_exit[moves.place, moves.option]
        np.maximum.at(self.wanted, at, np.ceil(is_short * POOLED_TRIES / contexts).astype(int))
        at = doubtful["state"], doubtful["action"]
        np.maximum.at(self.wanted, at, np.minimum(2 * tries[at], DOUBT_TRIES))

    def _probe(self, level: Level, leaving: Records, is_exit: Bools) -> None:
        """Exits cluster: where one action leads out, another may do so by a rare slip."""
        states = np.unique(leaving["state"])
        for place in np.unique(level.place[states]):
            there = states[level.place[states] == place]
            most_tried = np.argsort(-self.samples.tries[there].sum(axis=1), kind="stable")
            there = there[most_tried[:PROBED]]
            self.probes[there] = (
                PROBE_TRIES // len(there) * (self.samples.stochastic & ~is_exit[place])
            )


def _groups(variables: list[int]) -> Iterator[View]:
    """Candidates for a level, smallest first. The order is an estimate, so its last may vary."""
    for count in range(len(variables) - 1):
        for last in variables[count:]:
            yield tuple(sorted([*variables[:count], last]))


def _is_worth_having(tried: Bools, is_exit: Bools) -> bool:
    """An option that is an exit wherever it is tried shows that the next variable belongs here
    too, as `east` does for a level that has the row but not the column."""
    places = tried.sum(axis=0)
    everywhere = (places > 1) & (is_exit.sum(axis=0) == places)
    return bool(not everywhere.any() and is_exit.sum() <= MOST_EXIT_SHARE * tried.sum())
