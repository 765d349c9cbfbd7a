"""The life of a market of planners, as a state machine.

    EXPLORING  -- its steps are spent -->  TRADING  -- its steps are spent -->  EXPLORING ...

While the incumbents are *learning*, each exploring phase is a share of the steps so far, and
trading tests what they have guessed. Once they are not, exploring dwindles and trading doubles the
steps. Before the market may settle, one longer exploring phase tests that nothing rare was missed.
Exploring never stops, and a lesson brings it back. All of this rests on what agents report of their
own tables, never on the domain.
"""

from dataclasses import dataclass
from enum import IntEnum

from economy.protocol.messages import Posting

STEPS_PER_WORLD = 4  # in the shortest phase
# Of the steps so far: for exploring, and for a phase that tests what has been learned. Each phase
# costs a pricing, so these keep the number of pricings logarithmic.
LEARNING_SHARE, TESTING_SHARE = 0.25, 0.1
RETRYING_SHARE = 1 / 256  # for exploring, once it has stopped teaching
ENOUGH_EPISODES = 4600  # to settle: an outcome of one episode in 1,000 then shows 99 times in 100
# The steps that will do if the value is at rest, though more could be learned: of chances, and of
# anything at all.
LONG, VERY_LONG = 100_000, 1_000_000
FEWEST_PHASES = 8  # in a very long while, where each must be long


class Phase(IntEnum):
    EXPLORING, TRADING = range(2)


@dataclass
class Cycle:
    worlds: int
    least: int = 0  # steps of exploring, where it takes many to be worth a pricing
    phase: Phase = Phase.TRADING
    began: int = 0
    ends: int = 0
    is_learning: bool = True
    is_untested: bool = False  # whether trading may have something to teach
    awaits_play: bool = False  # whether trading ends once it has played enough to settle
    is_settled: bool = False
    news_at: int = 0  # the step at which the root's value last moved
    learned: int = 0  # steps of the incumbents' exploring, while they were learning
    retried: int = 0  # and since the last thing that was new
    # The explorers' counts in this phase, as in a `Posting`.
    tries: int = 0
    firsts: int = 0

    def explore(self, steps: int, episodes: int, owed: int | None = None) -> None:
        """`owed` is the experience that is due to rivals, if it is their turn."""
        length = int(RETRYING_SHARE * steps)
        if owed is not None:
            length = max(length, owed)
        elif self.is_learning:
            length = int(LEARNING_SHARE * steps)
        elif self._has_played(steps, episodes) and not self.is_settled:
            length = max(length, _retries_due(steps) - self.retried)
        self._enter(Phase.EXPLORING, steps, max(length, self.least))

    def trade(self, steps: int, episodes: int, waiting: int) -> None:
        """It is brief if something else is due. The rivals' turns that are `waiting` share one
        such phase, or the steps would grow exponentially with the population."""
        has_played = self._has_played(steps, episodes)
        is_brief = self.is_learning or waiting > 0 or (has_played and not self.is_settled)
        self.is_untested, self.awaits_play = False, not (is_brief or has_played)
        length = int(TESTING_SHARE * steps) // (1 if self.is_learning else max(waiting, 1))
        self._enter(Phase.TRADING, steps, length if is_brief else steps)

    def hear(self, posting: Posting) -> None:
        self.tries += posting.tries
        self.firsts += posting.firsts
        if self.phase == Phase.TRADING:
            self.is_untested |= posting.firsts > 0 or posting.stochastic

    def is_over(self, steps: int, episodes: int) -> bool:
        if self.phase == Phase.TRADING and self.awaits_play and self._has_played(steps, episodes):
            return True
        # The way to a wanted try may be as long as all the steps before.
        is_on_its_way = self.phase == Phase.EXPLORING and self.is_learning and not self.tries
        return steps >= max(self.ends, 2 * self.began * is_on_its_way)

    def take_stock(
        self, steps: int, is_covered: bool, is_stochastic: bool, has_prices: bool
    ) -> None:
        """At the end of the incumbents' turn to explore."""
        if self.is_learning:
            self.learned += steps - self.began
        elif self.firsts and not is_stochastic and steps < self.very_long:
            self.retried = 0  # there may be more, beyond a start that is seldom met
        else:
            self.retried += steps - self.began
        is_mostly_new = 2 * self.firsts > self.tries and (is_stochastic or not self.is_learning)
        if is_mostly_new or not (has_prices and (is_covered or is_stochastic)):
            self.is_learning = steps < self.very_long or not self._is_at_rest(steps)
        else:
            self.is_learning = is_stochastic and (steps < LONG or not self._is_at_rest(steps))

    def note_news(self, steps: int) -> None:
        self.news_at, self.retried, self.is_untested = steps, 0, True

    def note_arrival(self, steps: int) -> None:
        """A planner that arrives needs to explore, and a learner needs a new open market."""
        self.note_news(steps)
        self.ends, self.is_settled = min(self.ends, steps), False

    def has_learned(self, steps: int, episodes: int) -> bool:
        # Half of one phase's retries will do, as the steps have grown since it.
        has_retried = self.is_settled or 2 * self.retried >= _retries_due(steps)
        return has_retried and self._has_played(steps, episodes)

    @property
    def very_long(self) -> int:
        return max(VERY_LONG, FEWEST_PHASES * self.least)

    def _has_played(self, steps: int, episodes: int) -> bool:
        is_enough = episodes >= ENOUGH_EPISODES or steps >= self.very_long
        return is_enough and self._is_at_rest(steps) and not self.is_learning

    def _is_at_rest(self, steps: int) -> bool:
        return steps >= 2 * self.news_at

    def _enter(self, phase: Phase, steps: int, length: int) -> None:
        self.phase, self.began, self.tries, self.firsts = phase, steps, 0, 0
        self.ends = steps + max(length, STEPS_PER_WORLD * self.worlds)


def _retries_due(steps: int) -> int:
    """To settle. Only these test what the policy does not do, so they have a floor that short
    episodes cannot lower."""
    return max(int(TESTING_SHARE * steps), ENOUGH_EPISODES)
