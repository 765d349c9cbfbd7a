"""The open market between two phases, in which proven planners compete on greedy quotes."""

import numpy as np

from economy.population.reckoner import Reckoner
from economy.population.succession import Succession
from economy.protocol.messages import Notice, Outlook
from economy.protocol.rules import Rules
from economy.scheduling.clearing import Clearing
from economy.scheduling.rotation import Rotation
from economy.world.world import World

# The least length of a contested one, in periods between reckonings. Each exit starts it again, up
# to the most, or exits could put off every phase.
PERIODS, SHADING_PERIODS, MOST_PERIODS = 2, 10, 20
# Where nobody can finish, episodes are given up after a step, and many more would show nothing.
MANY_EPISODES, EPISODES_PER_WORLD = 500, 8
LAST_EPISODES = 4


class OpenMarket:
    def __init__(
        self, world: World, reckoner: Reckoner, rules: Rules, rotation: Rotation, clearing: Clearing
    ) -> None:
        self.world, self.reckoner, self.rules = world, reckoner, rules
        self.rotation, self.exploration, self.clearing = rotation, rotation.exploration, clearing
        self.succession = Succession(reckoner, self.value_at_cost)

    def open(self) -> None:
        exploration, rules, period = self.exploration, self.rules, self.reckoner.period
        self._reprice()
        self.reckoner.open()
        if rules.is_contested:
            until = self.world.steps + period * (SHADING_PERIODS if rules.has_shading else PERIODS)
            latest = exploration.began + period * MOST_PERIODS
            exploration.open_until = max(exploration.open_until, min(until, latest))

    def value_at_cost(self, stand_in: int | None = None) -> float:
        """What the incumbents alone expect of an episode, with no margins, perhaps with another
        agent in place of one. It overwrites the book, so ask only while the market is closed."""
        seats, book, starts = self.rotation.seats, self.world.venue.book, self.world.venue.starts
        leads = list(seats.incumbents)
        if stand_in is not None:
            leads[seats.member(stand_in).subtask] = stand_in
        self.clearing.settle([[each] for each in leads], self._notice())
        quotes = book.quotes[book.agents["first_line"][leads[0]] :][: len(starts)]
        return float(np.average(quotes, weights=starts))

    def patience(self) -> int:
        steps, reckoner = self.world.steps, self.reckoner
        wait = reckoner.due_at - steps
        return min(wait, steps - reckoner.opened_at) if self.rules.competing else wait

    def goes_on(self, has_arrivals: bool) -> bool:
        """Act on the round just played. Returns false when it is time for an exploring phase."""
        exploration, steps = self.exploration, self.world.steps
        if (
            has_arrivals
        ):  # a planner among them needs an exploring phase, and a learner a new open market
            return self._close(may_settle=False)
        if steps >= exploration.open_until or (
            self._has_many_episodes() and not exploration.settled
        ):
            return self._awaits_last_episodes() or self._close(may_settle=True)
        if steps >= self.reckoner.due_at:
            margins = self.world.venue.book.agents["margin"]
            before = margins.copy()
            if self._reckon():
                self.open()
            elif (margins != before).any():
                self._reprice()
        return True

    def panels(self) -> list[list[int]]:
        return self.rotation.panels(all_proven=self.rules.is_contested)

    def price(self, clearing: Clearing, panels: list[list[int]]) -> None:
        """Fill the clearing house's book with these bidders' greedy quotes."""
        rotation, rules, notice = self.rotation, self.rules, self._notice()
        self.reckoner.post_margins(clearing.book)
        if rules.is_contested:
            bold = {seat for panel in panels for seat in panel if rotation.is_challenger(seat)}
            panels = [rotation.with_lead_first(panel) for panel in panels]
            clearing.contest(
                panels, notice, rules.auction == "second", bold | {*rotation.seats.incumbents}
            )
        else:
            clearing.settle(panels, notice)

    def _notice(self) -> Notice:
        outlook = Outlook(0, 1, self.rotation.is_stochastic_for(self.rotation.seats.incumbents))
        return Notice(self.world.steps, self.world.scale, outlook=outlook)

    def _reprice(self) -> None:
        self.rotation.update_noise()
        self.price(self.clearing, panels := self.panels())
        self.exploration.capped = self.clearing.capped
        self.world.cut_contracts_of(self.rotation.might_circle(panels))

    def _has_many_episodes(self) -> bool:
        episodes = self.world.status["episodes"] - self.world.status["opened_at"]
        many = max(MANY_EPISODES, EPISODES_PER_WORLD * self.rules.worlds)
        return bool(self.rules.competing and episodes >= many)

    def _awaits_last_episodes(self) -> bool:
        """A ledger ends with whole episodes at settled prices, unless they may be endless."""
        wanted = self.exploration.busy_episodes + LAST_EPISODES * (
            self.world.hierarchy.discount == 1
        )
        return self.world.status["last_closed"] < wanted and self._has_learned()

    def _close(self, may_settle: bool) -> bool:
        """Reckon, and choose the incumbents. Returns whether the market has opened again."""
        exploration, reckoner, seats = self.exploration, self.reckoner, self.rotation.seats
        steps, census = self.world.steps, len(seats.members)
        # Where views compete, a market that exits have cut short is too brief to judge them by.
        is_long = steps >= reckoner.opened_at + reckoner.period or self._has_many_episodes()
        has_exits = self._reckon()
        is_judged = not has_exits and (is_long or not self.rules.competing)
        is_at_rest = reckoner.is_at_rest
        if is_judged and self.succession.decide(exploration.stochastic):
            exploration.hand_over()
        self.rotation.update_noise()
        has_entrants, is_undecided = len(seats.members) > census, self._has_rival_views()
        # Entrants that have inherited need no phase first.
        if (has_entrants and is_undecided) or (has_exits and self.rules.competing):
            self.open()
            if exploration.open_until > steps:
                return True
        may_settle &= is_judged and is_at_rest and not (has_entrants or is_undecided)
        exploration.settled = may_settle and self._has_learned()
        return False

    def _reckon(self) -> bool:
        """Returns whether anyone has left."""
        seats = self.rotation.seats
        leads = [seats[seat].agent for seat in seats.incumbents]
        has_exits = self.reckoner.reckon()
        if leads != [seats[seat].agent for seat in seats.incumbents]:
            self.exploration.hand_over()
        return has_exits

    def _has_rival_views(self) -> bool:
        panels = self.panels() if self.rules.competing else []
        rivals = [seat for subtask in self.rules.competing for seat in panels[subtask][1:]]
        return any(self.rotation.seats.traits(seat).plans for seat in rivals)

    def _has_learned(self) -> bool:
        exploration, rotation = self.exploration, self.rotation
        has_novice = not all(rotation.seats[seat].served for seat in rotation.seats.incumbents)
        if has_novice or not exploration.has_settled(self.world.steps, self.world.scale):
            return False
        return not (rotation.newcomers() if exploration.stochastic else rotation.waiting())
