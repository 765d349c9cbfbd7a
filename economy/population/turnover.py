"""Exit and entry, as in Baum's Hayek machine (thesis 4.1, 6.7.3).

An agent whose funds run out leaves, and its seat goes at once to a mutated copy of the richest
agent of its subtask. Where views compete, the copies are of the incumbent, each with another view,
and they stop coming when every view next to the incumbent's has been tried.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from domains.space import View
from economy.learning.snapshots import Saved, Stateful
from economy.population.mutation import mutated, neighbours
from economy.population.seats import Seats
from economy.population.treasury import Treasury
from economy.protocol.members import Member, Traits
from economy.protocol.messages import SHADE_STEP, Exchange, Notice
from economy.protocol.rules import Rules
from economy.world.book import enter
from economy.world.world import World

Install = Callable[[Member, int | None], None]
"""Creates an agent in its seat's process, with what the holder of another seat has learned."""

MAX_ACCOUNTS = 32_000  # after which nobody leaves or enters


class Turnover(Stateful):
    tried: Saved[list[list[View]]]

    def __init__(
        self,
        world: World,
        seats: Seats,
        treasury: Treasury,
        rules: Rules,
        exchange: Exchange,
        install: Install,
    ) -> None:
        self.world, self.seats, self.treasury, self.rules = world, seats, treasury, rules
        self.exchange, self.install = exchange, install
        self.tried: list[list[View]] = [[] for _ in seats.by_subtask]

    def dismiss(self, leavers: list[int], fate: Literal["bankrupt", "outbid"]) -> None:
        if len(self.seats.members) + len(self.seats.seats) > MAX_ACCOUNTS:
            return
        self.world.cut_contracts_of(leavers)
        for seat in leavers:
            member = self.seats.member(seat)
            self.tried[member.subtask].append(member.sees(self.world.hierarchy))
            self.treasury.wind_up(seat)
            self.seats.dismiss(seat, self.world.steps, fate)

    def replace_bankrupts(self, subtask: int) -> None:
        """Where planners' views compete, seats wait for the end of the open market if they can."""
        seats = self.seats
        survivors = {seats[each].agent for each in seats.present(subtask)}
        has_lost_lead = not seats[seats.incumbents[subtask]].is_present
        for seat in seats.vacant(subtask):
            fit = [each for each in seats.present(subtask) if self._can_lead(each)]
            if subtask in self.rules.competing and self.rules.contextual and fit:
                break
            parent = self._parent(fit, seats.incumbents[subtask])
            traits, thrives = seats.traits(parent), seats[parent].agent in survivors
            if subtask in self.rules.competing:
                whole = self.world.hierarchy.subtasks[subtask].view
                view = self._untried_view(parent, thrives)
                traits = self._seeing(traits, subtask, whole if view is None else view)
            else:
                traits = mutated(traits, thrives, SHADE_STEP * self.world.scale, self._random())
            self._enter(seat, traits, parent)
        if has_lost_lead:
            seats.incumbents[subtask] = seats.senior(subtask)

    def vary_view(self, subtask: int, thrives: bool) -> None:
        """Fill the vacant seats with copies of the incumbent that try other views."""
        parent = self.seats.incumbents[subtask]
        for seat in self.seats.vacant(subtask):
            if (view := self._untried_view(parent, thrives)) is not None:
                self._enter(seat, self._seeing(self.seats.traits(parent), subtask, view), parent)

    def forgive(self) -> None:
        """Let every view be tried again, now that there is more experience to judge it by."""
        self.tried = [[] for _ in self.tried]

    def reconsider(self, subtask: int, wider: bool) -> None:
        """Let views be tried again: those wider than an incumbent that has failed, or those
        narrower than one that now has more to pass on to them."""
        view = set(self.seats.member(self.seats.incumbents[subtask]).sees(self.world.hierarchy))
        is_open = view.__lt__ if wider else view.__gt__
        self.tried[subtask] = [each for each in self.tried[subtask] if not is_open(set(each))]

    def _can_lead(self, seat: int) -> bool:
        """A user's agent that never wins keeps its endowment, and that makes it no model."""
        traits, funds = self.seats.traits(seat), self.seats[seat].funds or 0.0
        has_earned = traits.guest is None or funds > self.treasury.endowment
        return traits.plans == self.rules.contextual and has_earned

    def _parent(self, fit: list[int], incumbent: int) -> int:
        """The richest of the seasoned agents; failing that the incumbent, even if it has just gone
        broke. Under chance a novice is often the richest, having risked nothing."""
        seats = self.seats
        under_chance = seats[incumbent].has_seen_chance and incumbent not in seats.narrow
        needed = seats[incumbent].served / 2 if under_chance else 0
        seasoned = [s for s in fit if seats[s].funds is not None and seats[s].served >= needed]
        return max(seasoned, key=lambda each: seats[each].funds or 0, default=incumbent)

    def _random(self) -> np.random.Generator:
        return np.random.default_rng([self.rules.seed, len(self.seats.members)])

    def _untried_view(self, parent: int, thrives: bool) -> View | None:
        hierarchy, member = self.world.hierarchy, self.seats.member(parent)
        rivals = map(self.seats.member, self.seats.present(member.subtask))
        tried = [*self.tried[member.subtask], *(each.sees(hierarchy) for each in rivals)]
        view, whole = member.sees(hierarchy), hierarchy.subtasks[member.subtask].view
        for views in neighbours(view, whole, thrives, self.seats[parent].has_seen_chance):
            if untried := [each for each in views if each not in [view, *tried]]:
                return untried[self._random().integers(len(untried))]
        return None

    def _seeing(self, traits: Traits, subtask: int, view: View) -> Traits:
        is_whole = view == self.world.hierarchy.subtasks[subtask].view or traits.guest is not None
        return traits._replace(view=None if is_whole else view)

    def _enter(self, seat: int, traits: Traits, parent: int) -> None:
        """A planner's model carries over to a narrower view, and a learner's tables to the same."""
        seats, hierarchy = self.seats, self.world.hierarchy
        model, holder = seats.member(parent), seats[parent]
        traits = traits._replace(firm=None, enters=self.world.steps, origin=model.name)
        member = seats.fill(seat, traits)
        own, theirs = set(member.sees(hierarchy)), set(model.sees(hierarchy))
        inherits = own <= theirs if traits.plans else own == theirs
        if inherits:
            seats[seat].served, seats[seat].budget = holder.served, holder.budget
        if own == theirs:
            seats[seat].repeats = holder.repeats
        enter(self.world.venue.book, seats[seat].agent, member)
        self.install(member, parent if inherits else None)
        if inherits and traits.plans:  # through a narrower view, that may look like chance
            posting = self.exchange({seat: Notice(self.world.steps, self.world.scale)})[seat]
            seats[seat].has_seen_chance = posting.stochastic
            seats[seat].fewest_tries = posting.fewest_tries
