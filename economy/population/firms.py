"""Agents of one firm hear of each other's actions (thesis 4.5).

An action is passed on only if both subtasks see all the variables that it declares, since only then
must it do the same for both; and never to an agent that sees more of them than its teller.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

import numpy as np

from domains.arrays import Bools, Records
from economy.population.seats import Seats
from economy.protocol.members import Member
from economy.protocol.messages import ACT, NOWHERE, STEP, Terms
from economy.world.world import World


class Firms:
    def __init__(self, world: World, seats: Seats, contextual: bool) -> None:
        self.world, self.seats = world, seats
        self.contextual, self._laid_out = contextual, world.contexts
        self.terms, self.shared = cache(self._terms), cache(self._shared)
        self.founders: dict[str, list[int]] = defaultdict(list)  # entrants join no firm
        for member in seats.members:
            if member.traits.firm is not None:
                self.founders[member.traits.firm].append(member.seat)

    def partners(self, seat: int) -> list[int]:
        """The agents that share this one's account, itself included."""
        seats, firm = self.seats, self.seats.traits(seat).firm
        if firm is None:
            return [seat]
        staff = self.founders[firm]
        return [each for each in staff if seats[each].is_present and seats.traits(each).firm]

    def shared_experience(self, reports: Mapping[int, Records]) -> dict[int, Records]:
        if self._laid_out is not self.world.contexts:
            self._laid_out = self.world.contexts
            self.terms.cache_clear()
            self.shared.cache_clear()
        heard: dict[int, list[Records]] = defaultdict(list)
        for seat in reports if self.founders else ():
            teller = self.seats.member(seat)
            for partner in self.partners(seat):
                listener = self.seats.member(partner)
                if partner != seat and self.shared(teller, listener).any():
                    heard[partner].append(self._retold(reports[seat], teller, listener))
        steps = {seat: np.concatenate(parts) for seat, parts in heard.items()}
        return {seat: own for seat, own in steps.items() if len(own)}

    def _terms(self, subtask: int) -> Terms:
        return self.world.contexts.terms(subtask, self.contextual)

    def _shared(self, teller: Member, listener: Member) -> Bools:
        hierarchy = self.world.hierarchy
        told, heard = (hierarchy.subtasks[each.subtask].view for each in (teller, listener))
        known = set(told) & set(heard)
        known -= set(listener.sees(hierarchy)) - set(teller.sees(hierarchy))
        theirs = self.world.contexts.choices(listener.subtask)
        is_theirs = np.bincount(
            theirs["target"][theirs["kind"] == ACT], minlength=len(hierarchy.actions)
        )
        return (is_theirs > 0) & [known.issuperset(view) for view in hierarchy.action_views]

    def _retold(self, reports: Records, teller: Member, listener: Member) -> Records:
        terms = self.terms(teller.subtask)
        choices = terms.choices[reports["line"], reports["choice"]]
        kept = np.flatnonzero(choices["kind"] == ACT)
        kept = kept[self.shared(teller, listener)[choices["target"][kept]]]
        hierarchy, steps = self.world.hierarchy, np.zeros(len(kept), STEP)
        moves = terms.seen[reports["line"][kept] % terms.width], reports["reached"][kept]
        for field, seen in zip(("state", "next_state"), moves, strict=True):
            theirs = hierarchy.seen(listener.subtask, hierarchy.showing(teller.subtask, seen))
            steps[field] = np.where(seen == NOWHERE, NOWHERE, theirs)
        steps["action"], steps["reward"] = choices["target"][kept], reports["income"][kept]
        steps["times"] = 1
        return steps
