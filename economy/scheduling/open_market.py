"""The open market of a trading phase, in which planners compete on greedy quotes."""

import numpy as np

from domains.arrays import Floats, Ints
from economy.forecasts import forecasts_of
from economy.learning.snapshots import Saved, Stateful
from economy.population.reckoner import Reckoner
from economy.population.succession import Succession
from economy.protocol.messages import NO_PRICE, Exchange, Notice, Outlook
from economy.scheduling.clearing import Clearing
from economy.scheduling.cycle import Cycle
from economy.scheduling.rotation import Rotation

# The least length of an open market that is contested, in periods between reckonings. Each exit
# starts it again, up to the most, or exits could put off exploring for ever.
PERIODS, MOST_PERIODS = 2, 20
# Where nobody can finish, episodes are given up after a step, and many more would show nothing.
MANY_EPISODES, EPISODES_PER_WORLD = 500, 8
AT_REST = 0.005  # under chance: how little the root's value may move, as a share of it
ERRORS = 10  # and in standard errors, which are understated: see `_is_noise`


class OpenMarket(Stateful):
    clearing: Saved[Clearing]
    unheard: Saved[set[int]]  # planners that have learned since they last quoted
    reference: Saved[Floats]  # the root's quotes when they last moved
    reference_at: Saved[int] = 0  # the step

    def __init__(self, reckoner: Reckoner, rotation: Rotation, exchange: Exchange) -> None:
        self.reckoner, self.rotation, self.seats = reckoner, rotation, reckoner.seats
        world = self.world = reckoner.world
        self.rules = reckoner.rules
        self.clearing = Clearing(world, world.venue.book, exchange)
        self.succession = Succession(reckoner, self._value_with)
        self.unheard, self.reference = set(), np.full(len(world.venue.starts), -np.inf)

    @property
    def root_quotes(self) -> Floats:
        book = self.clearing.book
        first = book.agents["first_line"][self.seats.incumbents[0]]
        return book.quotes[first : first + len(self.reference)]

    def move(self) -> None:
        """To the book of a new layout."""
        self.clearing.move_to(self.world.venue.book)
        self.reference = np.full(len(self.world.venue.starts), -np.inf)

    def has_prices(self) -> bool:
        """Whether the root knows how to finish from every start that has been met."""
        quotes = self.root_quotes[self.world.venue.starts > 0]
        return bool((quotes > NO_PRICE * self.world.scale).all())

    def price(self, cycle: Cycle) -> None:
        """Bring every bidder's quotes up to date, and note whether that is news."""
        rotation, rules, clearing = self.rotation, self.rules, self.clearing
        rotation.pages.provide()  # the incumbents may be new
        panels = rotation.panels()
        notice, choices = self._notice(), clearing.book.orders["choice"].copy()
        mail = dict.fromkeys(self.unheard, self._notice(revises=True))
        self.reckoner.post_margins(clearing.book)
        if rules.is_contested:
            bold = rotation.guessers().union(self.seats.incumbents)
            led = [rotation.with_lead_first(panel) for panel in panels]
            clearing.contest(led, notice, mail, rules.auction == "second", bold)
        else:
            clearing.settle(panels, notice, mail)
        self.unheard = set(mail)
        if self.world.hierarchy.effectors is not None:
            forecasts = forecasts_of(self.world, clearing.book, clearing.exchange)
            self.world.forecasts[:], root = forecasts, self.seats.incumbents[0]
            clearing.exchange({root: notice._replace(forecasts=forecasts.ravel())})
        self.world.cut_contracts_of(rotation.might_circle(panels))
        steps, has_moved = self.world.steps, self._has_moved(choices)
        is_noise = has_moved and self._is_noise()
        # An old reference is noisier than the quotes, and would in time pass for a move.
        if has_moved and not (is_noise and steps < 2 * self.reference_at):
            self.reference, self.reference_at = self.root_quotes.copy(), steps
        if has_moved and not is_noise:
            cycle.note_news(steps)

    def open(self, cycle: Cycle) -> None:
        rules, period = self.rules, self.reckoner.period
        self.reckoner.open()
        self.world.venue.schedules["tenders"] = 0
        if rules.has_turnover or (rules.is_contested and not self.rotation.waiting(cycle)):
            until = self.world.steps + period * PERIODS
            cycle.awaits_play &= not rules.has_turnover
            cycle.ends = max(cycle.ends, min(until, cycle.began + period * MOST_PERIODS))

    def patience(self) -> int:
        steps, reckoner = self.world.steps, self.reckoner
        wait = reckoner.due_at - steps
        return min(wait, steps - reckoner.opened_at) if self.rules.competing else wait

    def is_over(self, cycle: Cycle) -> bool:
        is_spent = cycle.is_over(self.world.steps, self.world.episodes)
        return is_spent or (self._has_many_episodes() and cycle.is_learning)

    def reckon_if_due(self, cycle: Cycle) -> None:
        if self.world.steps >= self.reckoner.due_at:
            margins = self.world.venue.book.agents["margin"]
            before = margins.copy()
            if (has_exits := self._reckon(cycle)) or (margins != before).any():
                self.price(cycle)
            if has_exits:
                self.open(cycle)

    def close(self, cycle: Cycle) -> bool | None:
        """Reckon, and choose the incumbents.

        Returns whether the population is at rest, or None if the market has opened again.
        """
        reckoner, seats = self.reckoner, self.seats
        steps, census = self.world.steps, len(seats.members)
        # Where views compete, a market that exits have cut short is too brief to judge them by.
        is_long = steps >= reckoner.opened_at + reckoner.period or self._has_many_episodes()
        has_exits = self._reckon(cycle)
        is_judged = not has_exits and (is_long or not self.rules.competing)
        is_at_rest = reckoner.is_at_rest
        has_new_lead = is_judged and self.succession.decide(self.rotation.is_stochastic())
        cycle.is_learning |= has_new_lead
        has_entrants, is_undecided = len(seats.members) > census, self._has_rival_views()
        if self.rules.is_contested or has_new_lead:  # the bidders may be new too
            self.price(cycle)
        # Entrants that have inherited need not explore first.
        if (has_entrants and is_undecided) or (has_exits and self.rules.competing):
            self.open(cycle)
            if cycle.ends > steps:
                return None
        reckoner.close()
        return is_judged and is_at_rest and not (has_entrants or is_undecided)

    def _notice(self, revises: bool = False) -> Notice:
        outlook = Outlook(revises=revises, stochastic=self.rotation.is_stochastic())
        return Notice(self.world.steps, self.world.scale, outlook=outlook)

    def _has_moved(self, choices: Ints) -> bool:
        quotes, starts = np.array([self.root_quotes, self.reference]), self.world.venue.starts
        is_priced = quotes > NO_PRICE * self.world.scale
        now, before = np.where(is_priced, quotes, 0.0)
        if (is_priced[0] != is_priced[1]) @ starts > 0:
            return True
        share, orders = 1e-9, self.clearing.book.orders
        if self.rotation.is_stochastic():  # estimates move for ever, so ask also if choices have
            is_used = orders["round"] > 0
            share = AT_REST if (choices != orders["choice"])[is_used].any() else np.inf
        return bool(abs((now - before) @ starts) / share > abs(now) @ starts)

    def _is_noise(self) -> bool:
        """Whether sampling explains the move. Returns vary at least as much as the values of their
        starts, and near 0 that exceeds any share of a value."""
        met = np.flatnonzero(self.world.venue.starts)
        now, before = self.root_quotes[met], self.reference[met]
        starts = self.world.venue.starts[met]
        if not (self.rotation.is_stochastic() and self.has_prices()):
            return False
        error = np.sqrt((now - np.average(now, weights=starts)) ** 2 @ starts)
        return bool(abs((now - before) @ starts) <= ERRORS * error)

    def _value_with(self, stand_in: int) -> float:
        """What the incumbents alone expect of an episode, with no margins, and with this agent in
        place of its own. It overwrites the book."""
        book, starts = self.clearing.book, self.world.venue.starts
        leads = list(self.seats.incumbents)
        leads[self.seats.member(stand_in).subtask] = stand_in
        self.clearing.settle([[each] for each in leads], self._notice(), {})
        quotes = book.quotes[book.agents["first_line"][leads[0]] :][: len(starts)]
        return float(np.average(quotes, weights=starts))

    def _has_many_episodes(self) -> bool:
        episodes = self.world.status["episodes"] - self.world.status["opened_at"]
        many = max(MANY_EPISODES, EPISODES_PER_WORLD * self.rules.worlds)
        return bool(self.rules.competing and episodes >= many)

    def _reckon(self, cycle: Cycle) -> bool:
        """Returns whether anyone has left."""
        seats = self.seats
        leads = [seats[seat].agent for seat in seats.incumbents]
        has_exits = self.reckoner.reckon()
        cycle.is_learning |= leads != [seats[seat].agent for seat in seats.incumbents]
        return has_exits

    def _has_rival_views(self) -> bool:
        panels = self.rotation.panels() if self.rules.competing else []
        rivals = [seat for subtask in self.rules.competing for seat in panels[subtask][1:]]
        return any(self.seats.traits(seat).plans for seat in rivals)
