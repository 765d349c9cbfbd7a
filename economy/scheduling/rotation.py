"""Whose turn it is to explore, and who has earned a place in the open market.

A subtask's incumbent gets every other phase, and its rivals share those between. A *challenger* is
a rival with another view. It may prove the better agent, so its phase is as full as any.
"""

from collections.abc import Iterable

from economy.population.seats import Seats
from economy.scheduling.explorers import Exploration, Turn

RIVALS_SHARE = 0.125  # of the incumbents' experience, under chance


class Rotation:
    def __init__(self, seats: Seats, exploration: Exploration) -> None:
        self.seats, self.exploration = seats, exploration
        self.subtasks = range(len(seats.incumbents))

    def is_stochastic_for(self, agents: Iterable[int]) -> bool:
        """What looks like chance through a narrow view may be only what the view leaves out."""
        return self.exploration.has_real_chance or any(
            self.seats[each].has_seen_chance for each in agents
        )

    def note_chance(self, seat: int) -> None:
        self.seats[seat].has_seen_chance = True
        self.exploration.has_real_chance |= self.seats.traits(seat).view is None
        self.update_noise()

    def update_noise(self) -> None:
        exploration = self.exploration
        in_charge = exploration.explorers if exploration.is_exploring else self.seats.incumbents
        exploration.stochastic = self.is_stochastic_for(in_charge)

    def is_challenger(self, seat: int) -> bool:
        member = self.seats.member(seat)
        return member.traits.view != self.seats.traits(self.seats.incumbents[member.subtask]).view

    def lacks(self) -> dict[int, float]:
        """The steps of experience that each rival is owed. Without chance, any phase will do."""
        seats, experience = self.seats, self.exploration.experience
        stochastic, lacks = self.is_stochastic_for(seats.incumbents), {}
        for subtask in self.subtasks:
            for seat in seats.present(subtask):
                if seats.traits(seat).plans and seat != seats.incumbents[subtask]:
                    share = 1 if self.is_challenger(seat) else RIVALS_SHARE
                    lacks[seat] = (share * experience if stochastic else 1) - seats[seat].served
        return lacks

    def waiting(self) -> dict[int, float]:
        return {seat: lack for seat, lack in self.lacks().items() if lack > 0}

    def newcomers(self) -> dict[int, float]:
        """Challengers and latecomers that have had no phase. They go before everyone else."""
        seats = self.seats
        return {
            seat: lack
            for seat, lack in self.waiting().items()
            if not seats[seat].served and (self.is_challenger(seat) or seats.traits(seat).enters)
        }

    def next_phase(self, steps: int) -> tuple[Turn, list[int], float]:
        """Whose it is, who explores in each subtask, and the most that any of them is owed."""
        waiting = self.newcomers() or (
            self.waiting() if self.exploration.is_rivals_turn(steps) else {}
        )
        explorers = list(self.seats.incumbents)
        for seat in sorted(waiting, key=lambda each: (self.seats[each].served, each), reverse=True):
            explorers[self.seats.member(seat).subtask] = seat
        turn = Turn.RIVALS if waiting else Turn.INCUMBENTS
        turn = Turn.CHALLENGERS if any(map(self.is_challenger, explorers)) else turn
        return turn, explorers, max(waiting.get(seat, 0) for seat in explorers)

    def note_service(self, steps: int) -> None:
        """Credit an exploring phase to those whose turn it was."""
        for seat in self.exploration.explorers:
            if self.exploration.turn == Turn.INCUMBENTS or seat not in self.seats.incumbents:
                self.seats[seat].served += steps
                self.seats[seat].is_discredited = False

    def with_lead_first(self, panel: list[int]) -> list[int]:
        """If the incumbent has seen what looks like chance, a planner that sees more sets the
        schedules. Under a blind one's, it could not show that it does better."""
        seats, incumbent = self.seats, panel[0]
        if not seats[incumbent].has_seen_chance:
            return panel
        wider = {
            each for each in panel if seats.traits(each).plans and seats.sees_more(each, incumbent)
        }
        return sorted(panel, key=lambda each: each not in wider)

    def might_circle(self, panels: list[list[int]]) -> list[int]:
        """Those left out whose views are narrow. Their old orders might never end a contract."""
        return sorted(self.seats.narrow.difference(*panels))

    def panels(self, all_proven: bool) -> list[list[int]]:
        """Who bids in the open market, incumbent first. While some rivals still await their phase,
        only the latest are asked, so that calls do not grow with the square of the population."""
        seats, lacks = self.seats, self.lacks()
        proven = {
            seat
            for seat, lack in lacks.items()
            if seats[seat].served >= (1 if self.is_challenger(seat) else max(lack, 1))
        }
        if len(proven) < len(lacks) and not all_proven:
            proven &= set(self.exploration.last_rivals)
        panels = [[incumbent] for incumbent in seats.incumbents]
        for subtask, panel in enumerate(panels):
            present = seats.present(subtask)
            panel += [each for each in present if each in proven and not seats[each].is_discredited]
            panel += [each for each in present if not seats.traits(each).plans]
        return panels
