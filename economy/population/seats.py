"""The register of agents: who holds each seat, who has left, and who leads each subtask."""

import sys
from dataclasses import dataclass
from typing import Literal, Self

from economy.learning.snapshots import Saved, Snapshot, Stateful, from_json
from economy.protocol.members import Member, Traits


@dataclass
class Seat:
    """What the market knows of a seat's holder."""

    agent: int
    is_present: bool
    served: int = 0  # steps as an explorer
    budget: int = 0  # this and `repeats` are for its curiosity
    repeats: int = 1
    fewest_tries: int = 0  # of any entry that it has tried, when last asked
    has_seen_chance: bool = False
    is_discredited: bool = False
    learns_until: int = 0  # for a user's agent
    shade: int = 0
    funds: float | None = None  # until it is endowed, none
    endowment: float | None = None  # as its funds count it


class Seats(Stateful):
    members: Saved[list[Member]]  # by id
    seats: Saved[list[Seat]]
    expected: Saved[list[int]]
    incumbents: Saved[list[int]]

    def __init__(self, members: list[Member]) -> None:
        self.members = members
        self.seats = [Seat(each.seat, each.traits.enters == 0) for each in members]
        self.by_subtask: list[list[int]] = [[] for _ in range(members[-1].subtask + 1)]
        for member in members:
            self.by_subtask[member.subtask].append(member.seat)
        self.expected = [each.seat for each in members if each.traits.enters > 0]
        self.incumbents = [self.senior(subtask) for subtask in range(len(self.by_subtask))]
        self.narrow = self._find_narrow()
        self.changes = 0  # a count that moves with every entry, exit and end of a trial

    def __getitem__(self, seat: int) -> Seat:
        return self.seats[seat]

    def member(self, seat: int) -> Member:
        return self.members[self.seats[seat].agent]

    def traits(self, seat: int) -> Traits:
        return self.member(seat).traits

    def sees_more(self, seat: int, rival: int) -> bool:
        own, theirs = self.traits(seat).view, self.traits(rival).view
        return theirs is not None and (own is None or set(own) > set(theirs))

    def shows_chance(self, seat: int) -> bool:
        """What looks like chance through a rival's narrow view may be only what that leaves out."""
        return self[seat].has_seen_chance and (seat in self.incumbents or seat not in self.narrow)

    def present(self, subtask: int) -> list[int]:
        return [seat for seat in self.by_subtask[subtask] if self.seats[seat].is_present]

    def vacant(self, subtask: int) -> list[int]:
        return [seat for seat in self.by_subtask[subtask] if self.member(seat).left is not None]

    def senior(self, subtask: int) -> int:
        """The planner with the most experience; failing that, the first agent."""
        return max(self.present(subtask), key=lambda s: (self.traits(s).plans, self[s].served))

    @property
    def next_arrival(self) -> int:
        return min((self.traits(seat).enters for seat in self.expected), default=sys.maxsize)

    def admit(self, steps: int) -> bool:
        """Let in the agents that were to enter by this step. Returns whether there were any."""
        arrivals = [seat for seat in self.expected if self.traits(seat).enters <= steps]
        for seat in arrivals:
            self.expected.remove(seat)
            self.seats[seat].is_present = True
        return bool(arrivals)

    def dismiss(self, seat: int, steps: int, fate: Literal["bankrupt", "outbid"]) -> None:
        self.members[self[seat].agent] = self.member(seat)._replace(left=steps, fate=fate)
        self[seat].is_present = False
        self.changes += 1

    def fill(self, seat: int, traits: Traits) -> Member:
        last = self.member(seat)
        number = sum(each.subtask == last.subtask for each in self.members)
        self.members.append(Member(f"{last.trade}/{number}", last.subtask, seat, traits))
        self.seats[seat] = Seat(len(self.members) - 1, is_present=True)
        self.narrow = self._find_narrow()
        self.changes += 1
        return self.members[-1]

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        members = from_json(snapshot["members"], list[Member])
        seats = cls([each for number, each in enumerate(members) if each.seat == number])
        seats.restore(snapshot)
        return seats

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self.narrow = self._find_narrow()

    def _find_narrow(self) -> set[int]:
        """The seats whose holders see less than their subtasks do."""
        return {seat for seat in range(len(self.seats)) if self.traits(seat).view is not None}
