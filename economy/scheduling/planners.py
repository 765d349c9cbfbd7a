"""A market of planners. They also exchange schedules and quotes, and take turns to explore."""

from collections.abc import Iterable, Mapping

from economy.learning.snapshots import Saved, Snapshot, Stateful
from economy.population.reckoner import Reckoner
from economy.protocol.messages import Exchange, Notice, Posting
from economy.protocol.rules import Rules
from economy.scheduling.clearing import Clearing
from economy.scheduling.explorers import Exploration, Turn
from economy.scheduling.open_market import OpenMarket
from economy.scheduling.rotation import Rotation
from economy.world.book import open_book, post
from economy.world.state import Book
from economy.world.world import World

IDLE_PASSES = 4  # prices that move for longer than this with no news are counting down


class PlannerScheduler(Stateful):
    exploration: Saved[Exploration]
    clearing: Saved[Clearing]
    scale: Saved[float]
    changes: Saved[int]

    def __init__(self, world: World, reckoner: Reckoner, rules: Rules, exchange: Exchange) -> None:
        self.world, self.reckoner, self.rules, self.exchange = world, reckoner, rules, exchange
        self.seats = reckoner.seats
        self.clearing = Clearing(world.contexts, world.venue.book, exchange)
        self._use(self._first_exploration())
        self.scale = world.scale  # as an exploring phase's prices have it
        self.changes = 0  # a count that moves whenever the greedy book might
        self._greedy: tuple[object, Book] | None = None

    @property
    def settled(self) -> bool:
        return self.exploration.settled

    def open(self) -> None:
        self._price_optimistically()

    def patience(self) -> int:
        # Once the wait is over, a stage goes on until an episode ends; rounds then grow with it.
        exploration, steps = self.exploration, self.world.steps
        wait = min(exploration.wait(steps), exploration.until_repricing(steps))
        wait = wait if wait > 0 else (steps - exploration.busy_at) // 2
        if not exploration.is_exploring:
            wait = min(wait, self.open_market.patience())
        return max(wait, self.rules.worlds)

    def close_round(self, mail: dict[int, Notice]) -> None:
        exploration, world = self.exploration, self.world
        if world.hide_strays() or self._hides_unseen_changes(mail):
            self._start_over()
            return
        has_arrivals = self.seats.admit(world.steps)
        if exploration.is_exploring:
            notice = Notice(world.steps, self.scale, outlook=exploration.outlook)
            postings = self.clearing.sweep(notice, mail, set())
            self._hear(postings)
            self._deliver(mail)  # to agents still finishing contracts from before the phase
            self._go_on_exploring(notice, busy=any(posting.lessons for _, posting in postings))
            return
        was_stochastic = exploration.stochastic
        self._deliver(mail)
        # A surprise calls for a new phase at once, as the greedy quotes did not allow for it. But a
        # contested market has to last until its bidders have shown what they are worth.
        is_surprise = not was_stochastic and (
            exploration.stochastic or exploration.discovered_at == world.steps
        )
        if is_surprise and (exploration.settled or not self.rules.is_contested):
            exploration.open_until = world.steps
        if not self.open_market.goes_on(has_arrivals):
            exploration.start_phase(
                *self.rotation.next_phase(world.steps), world.steps, world.episodes
            )
            self._price_optimistically()

    def greedy_book(self, exchange: Exchange) -> Book:
        """Where views compete, only the incumbent has shown that its bids can be believed."""
        contexts, pages = self.world.contexts, self.world.venue.book.agents
        panels = self.open_market.panels()
        for subtask in self.rules.competing:
            del panels[subtask][1:]
        knowledge = (self.changes, self.scale, panels, pages[["account", "margin"]].tolist())
        if self._greedy is None or self._greedy[0] != knowledge:
            holders = list(map(self.seats.member, range(len(pages))))
            book = open_book(contexts, holders, contextual=True)
            self.open_market.price(Clearing(contexts, book, exchange), panels)
            self._greedy = (knowledge, book)
        return self._greedy[1]

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self._use(self.exploration)
        self._greedy = None

    def _use(self, exploration: Exploration) -> None:
        self.exploration, self.rotation = exploration, Rotation(self.seats, exploration)
        self.open_market = OpenMarket(
            self.world, self.reckoner, self.rules, self.rotation, self.clearing
        )

    def _first_exploration(self) -> Exploration:
        world = self.world
        exploration = Exploration(
            self.rules.worlds, len(world.hierarchy.space), [*self.seats.incumbents]
        )
        exploration.begin(world.steps, world.episodes)
        return exploration

    def _hides_unseen_changes(self, mail: Mapping[int, Notice]) -> bool:
        seats = sorted(self.seats.narrow & mail.keys()) if self.rules.trusts_views else []
        return any(
            self.world.hide_unseen_changes(self.seats.member(seat), mail[seat].reports)
            for seat in seats
            if self.seats.traits(seat).plans
        )

    def _start_over(self) -> None:
        forget = Notice(self.world.steps, self.scale, forget=True)
        self.exchange(dict.fromkeys(range(len(self.seats.seats)), forget))
        for seat in self.seats.seats:
            seat.served, seat.has_seen_chance = 0, False
        self._use(self._first_exploration())
        self.changes += 1
        self._price_optimistically()

    def _deliver(self, mail: Mapping[int, Notice]) -> None:
        """Let agents learn without planning."""
        postings = self.exchange(mail) if mail else {}
        for agent, posting in postings.items():
            post(self.world.venue.book, agent, posting.orders)  # a learner's
        self._hear(postings.items())

    def _hear(self, postings: Iterable[tuple[int, Posting]]) -> None:
        exploration, seats, world = self.exploration, self.seats, self.world
        for seat, posting in postings:
            if posting.stochastic and not seats[seat].has_seen_chance:
                self.rotation.note_chance(seat)
            exploration.hear(seat, seat in seats.incumbents, posting, world.steps, world.episodes)
            always_learns = (
                exploration.stochastic or posting.stochastic or not seats.traits(seat).plans
            )
            self.changes += posting.discoveries > 0 or always_learns

    def _go_on_exploring(self, notice: Notice, busy: bool) -> None:
        exploration, world = self.exploration, self.world
        may_circle = not self.seats.narrow.isdisjoint(exploration.explorers)
        if exploration.stage_is_over(world.steps, int(world.status["last_closed"]), may_circle):
            self._end_stage()
        elif (
            world.scale != self.scale
            or notice.outlook != exploration.outlook
            or exploration.until_repricing(world.steps) <= 0
        ):
            self._price_optimistically()
        elif not busy:
            for _ in range(IDLE_PASSES):
                if not self.clearing.sweep(notice, {}, set()):
                    return
            self._price_optimistically()

    def _end_stage(self) -> None:
        exploration, world = self.exploration, self.world
        length = world.steps - exploration.began
        exploration.end_stage(world.steps, world.episodes)
        if (
            not exploration.stochastic
        ):  # a narrow view may be chasing an exit that it cannot steer for
            world.cut_contracts_of(sorted(self.seats.narrow.intersection(exploration.explorers)))
        if exploration.is_exploring:
            self._price_optimistically()
            return
        self.rotation.note_service(length)
        if exploration.turn == Turn.INCUMBENTS and exploration.stochastic:
            exploration.values.append(self.open_market.value_at_cost())
            self.reckoner.turnover.forgive()
        self.open_market.open()

    def _price_optimistically(self) -> None:
        exploration, world = self.exploration, self.world
        self.scale, exploration.priced_at = world.scale, world.steps
        self.rotation.update_noise()
        self.reckoner.close()
        panels = [[holder] for holder in exploration.explorers]
        self.clearing.settle(panels, Notice(world.steps, self.scale, outlook=exploration.outlook))
        world.cut_contracts_of(self.rotation.might_circle(panels))
