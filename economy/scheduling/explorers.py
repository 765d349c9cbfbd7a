"""When agents may explore, how boldly, and when a market of planners has settled.

An optimist outbids every honest agent until it has learned all there is. If all agents were
optimists at once, each would repeat the same learning. Instead, time is divided:

* In an *exploring phase*, one agent of each subtask, its *explorer*, gets every contract. Its
  optimism is raised in stages, so that it goes further and further out of its way to learn.
* In the *open market* that follows, the agents that have explored compete on greedy quotes.

The *incumbents* get every other phase, each longer than the last. The phases between go to their
rivals in turn. So the steps to the optimum do not grow with the population.

Until an action shows two outcomes, a stage ends when it finds nothing to try. In a stochastic world
there is always more to learn, so stages are timed. All of this rests on what agents report of their
own tables, never on the domain.
"""

import sys
from dataclasses import dataclass, field
from enum import IntEnum

from economy.protocol.messages import Outlook, Posting

# Optimism starts at one scale. The last stages are only for incumbents with reason to go further.
OPTIMISM_GROWTH, STAGES, MOST_STAGES = 4, 6, 9
MIN_WAIT = 100  # steps
MAX_CIRCLING = 50  # steps of each world: through a narrow view, an episode may never end
OPEN_SHARE = 0.125  # the open market's length, as a share of the phase just ended

# Without chance, a stage ends after this share of the phase has passed with no new try. The first
# phase is patient, as it must also meet the rarer start states.
FIRST_WAIT_SHARE, LATER_WAIT_SHARE = 0.1, 0.02
# Each later phase tries everything more often, in case some outcome is merely rare.
TRIES_GROWTH, MIN_DETERMINISTIC_STEPS = 4, 20_000

# How many times the steps of its last discovery a deterministic run goes on for.
PATIENCE, CURIOUS_PATIENCE = 2, 20

MIN_STOCHASTIC_PHASE, MIN_STOCHASTIC_STEPS = 2000, 100_000
STAGE_RATIO = 0.2  # of each stochastic stage's length to the one before
EXTRA_SHARE = 0.25  # of the phase: how far discoveries can stretch one stage
REPRICING_GROWTH = 1.05
AT_REST = 0.005  # how little the root's value may move over three phases


class Turn(IntEnum):
    INCUMBENTS, RIVALS, CHALLENGERS = range(3)


@dataclass
class Exploration:
    worlds: int
    states: int
    explorers: list[int]  # by subtask, in this phase or the last
    turn: Turn = Turn.INCUMBENTS
    owed: float = 0  # the length of a stochastic phase that is not the incumbents'
    has_real_chance: bool = False  # whether an agent that sees all that it needs has seen chance
    stochastic: bool = False  # that, or whether one that is now in charge has
    settled: bool = False
    capped: bool = False  # whether a limit on work cut off the last open market's prices
    is_exploring: bool = True
    stage: int = 0
    tries: int = 1  # of each action, that a deterministic world asks of the incumbents
    # Steps at which things last happened.
    began: int = 0  # this phase or open market
    raised_at: int = 0
    priced_at: int = 0  # from the floor
    busy_at: int = 0  # a trial (under chance, a discovery), or a rise in optimism
    discovered_at: int = 0  # an outcome that an incumbent had not seen
    reached_at: int = 0  # an action that an incumbent had never tried
    busy_episodes: int = 0  # how many episodes had begun at `busy_at`
    open_until: int = 0
    first_phase: int = 0  # its length
    experience: int = 0  # the length of all the incumbents' phases
    last_rivals: list[int] = field(default_factory=list)  # to finish an exploring phase
    curious: list[int] = field(default_factory=list)  # incumbents that have left something untried
    values: list[float] = field(
        default_factory=list
    )  # the root's, after incumbents' stochastic phases

    @property
    def outlook(self) -> Outlook:
        tries = self.tries if self.turn == Turn.INCUMBENTS and not self.stochastic else 1
        return Outlook(OPTIMISM_GROWTH**self.stage, tries, self.stochastic)

    def hear(self, agent: int, leads: bool, posting: Posting, steps: int, episodes: int) -> None:
        if leads:
            self.discovered_at = steps if posting.discoveries else self.discovered_at
            self.reached_at = steps if posting.firsts else self.reached_at
            if posting.curious != (agent in self.curious):
                self.curious = sorted({agent} ^ set(self.curious))
        if posting.discoveries if self.stochastic else posting.lessons:
            self.busy_at, self.busy_episodes = steps, episodes

    def wait(self, steps: int) -> int:
        """How many more steps the stage or open market lasts, unless there is news."""
        if not self.is_exploring:
            return self.open_until - steps
        if not self.stochastic:
            share = FIRST_WAIT_SHARE if self._is_first else LATER_WAIT_SHARE
            return self.busy_at + max(MIN_WAIT, int(share * (self.busy_at - self.began))) - steps
        length = self.owed if self.turn == Turn.RIVALS else max(MIN_STOCHASTIC_PHASE, self.owed)
        due_at = self.began + int(length * (1 - STAGE_RATIO ** (self.stage + 1)))
        # An incumbent gets time to walk as far as its optimism would take it, after each discovery.
        walk = (
            self.worlds * min(self.outlook.optimism, 2 * self.states) * (self.turn != Turn.RIVALS)
        )
        return (
            max(due_at, min(self.busy_at + int(walk), self.raised_at + int(length * EXTRA_SHARE)))
            - steps
        )

    def until_repricing(self, steps: int) -> int:
        """Under chance there is news in every round, so prices never get to count down in peace.
        They are started again from the floor whenever the steps have grown a little."""
        is_due = self.stochastic and self.is_exploring
        return int(self.priced_at * REPRICING_GROWTH) + 1 - steps if is_due else sys.maxsize

    def stage_is_over(self, steps: int, last_closed: int, may_circle: bool) -> bool:
        if not (self._is_first or self.stochastic):
            allowed = min(self.first_phase * self.outlook.tries, self.began) / 4
            if steps - max(self.raised_at, self.discovered_at) > allowed:
                return True  # what is left is too hard to reach to be worth trying again
        if may_circle and self.wait(steps) < -MAX_CIRCLING * self.worlds:
            return True
        # A whole episode must have found nothing, since the way to a trial may be long.
        has_looked = last_closed >= self.busy_episodes or self.stochastic
        return has_looked and self.wait(steps) <= 0

    def end_stage(self, steps: int, episodes: int) -> None:
        goes_on = self.discovered_at > self.raised_at if self.stochastic else bool(self.curious)
        self.raised_at, self.busy_at, self.busy_episodes = steps, steps, episodes
        self.stage += 1
        if self.stage < (MOST_STAGES if goes_on and self.turn == Turn.INCUMBENTS else STAGES):
            return
        self.stage = 0
        if self._is_first:
            self.first_phase = (
                max(self.first_phase, steps - self.began) if self.first_phase else steps
            )
        if self.turn == Turn.INCUMBENTS:
            self.experience += steps - self.began
        else:
            self.last_rivals = self.explorers
        # Once a deterministic market has settled, phases go on, but as a dwindling share.
        wait = max(MIN_WAIT, int(OPEN_SHARE * (steps - self.began)))
        self.open_until = steps + (steps if self.settled and not self.stochastic else wait)
        self.is_exploring, self.began = False, steps

    def has_settled(self, steps: int, scale: float) -> bool:
        if not self.stochastic:
            return self._is_audited(steps)
        last = self.values[-3:]
        if len(last) < 3:
            return False
        at_rest = max(last) - min(last) <= AT_REST * max(abs(last[-1]), scale / 10)
        # Values rest, too, while a long way that leads somewhere is still being explored.
        has_explored = steps >= max(MIN_STOCHASTIC_STEPS, PATIENCE * self.reached_at)
        return at_rest and has_explored

    def is_rivals_turn(self, steps: int) -> bool:
        return self.turn == Turn.INCUMBENTS or self._is_audited(steps)

    def start_phase(
        self, turn: Turn, explorers: list[int], owed: float, steps: int, episodes: int
    ) -> None:
        self.turn, self.explorers, self.owed = turn, explorers, owed
        if turn == Turn.INCUMBENTS:
            self.owed = self.experience
            if not self.stochastic and self.tries * self.first_phase <= steps:
                self.tries *= TRIES_GROWTH
        self.begin(steps, episodes)

    def begin(self, steps: int, episodes: int) -> None:
        self.is_exploring, self.began, self.raised_at = True, steps, steps
        self.busy_at, self.busy_episodes = steps, episodes

    def hand_over(self) -> None:
        """A new incumbent has yet to try everything again."""
        self.tries, self.curious = 1, []

    @property
    def _is_first(self) -> bool:
        """Whether this is the first phase of anyone with the explorers' views."""
        return not self.first_phase or self.turn == Turn.CHALLENGERS

    def _is_audited(self, steps: int) -> bool:
        patience = CURIOUS_PATIENCE if self.curious else PATIENCE
        long_enough = steps >= max(MIN_DETERMINISTIC_STEPS, patience * self.discovered_at)
        return long_enough and self.tries > 1 and not self.stochastic
