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
from economy.protocol.contexts import Contexts
from economy.protocol.members import Member
from economy.protocol.messages import ACT, NOWHERE, STEP


class Firms:
    def __init__(self, contexts: Contexts, seats: Seats, contextual: bool) -> None:
        self.contexts, self.seats = contexts, seats
        self.terms = cache(lambda subtask: contexts.terms(subtask, contextual))
        self.shared = cache(self._shared)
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
        heard: dict[int, list[Records]] = defaultdict(list)
        for seat in reports if self.founders else ():
            teller = self.seats.member(seat)
            for partner in self.partners(seat):
                listener = self.seats.member(partner)
                if partner != seat and self.shared(teller, listener).any():
                    heard[partner].append(self._retold(reports[seat], teller, listener))
        steps = {seat: np.concatenate(parts) for seat, parts in heard.items()}
        return {seat: own for seat, own in steps.items() if len(own)}

    def _shared(self, teller: Member, listener: Member) -> Bools:
        hierarchy = self.contexts.hierarchy
        told, heard = (hierarchy.subtasks[each.subtask].view for each in (teller, listener))
        known = set(told) & set(heard)
        known -= set(listener.sees(hierarchy)) - set(teller.sees(hierarchy))
        theirs = self.contexts.choices(listener.subtask)
        is_theirs = np.bincount(
            theirs["target"][theirs["kind"] == ACT], minlength=len(hierarchy.actions)
        )
        return (is_theirs > 0) & [known.issuperset(view) for view in hierarchy.action_views]

    def _retold(self, reports: Records, teller: Member, listener: Member) -> Records:
        terms = self.terms(teller.subtask)
        choices = terms.choices[reports["line"], reports["choice"]]
        kept = np.flatnonzero(choices["kind"] == ACT)
        kept = kept[self.shared(teller, listener)[choices["target"][kept]]]
        states = self.contexts.positions.embed[teller.subtask][terms.seen]
        theirs = np.append(self.contexts.positions.seen(listener.subtask, states), NOWHERE)
        steps = np.zeros(len(kept), STEP)
        steps["state"] = theirs[reports["line"][kept] % terms.width]
        steps["next_state"] = theirs[reports["next_line"][kept] % terms.width]
        steps["action"], steps["reward"] = choices["target"][kept], reports["income"][kept]
        steps["times"] = 1
        return steps
