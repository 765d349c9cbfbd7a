"""Explore a domain, decompose it, and keep the result true to all that is seen afterwards."""

from contextlib import closing

import numpy as np

from domains.arrays import Ints, Records
from domains.domain import Domain
from domains.errors import TooLarge
from domains.space import MAX_LISTED
from domains.table import ENDED
from economy.learning.snapshots import Snapshot
from ehq_market.learners.hexq.levels import Decomposer, Level, Outline
from ehq_market.learners.hexq.play import Play
from ehq_market.learners.hexq.samples import Samples
from ehq_market.learners.hexq.scout import Errand, Scout

MOST_STEPS = 2_000_000  # for the first hierarchy, or for one review
FIRST_SKETCH, GROWTH = 10_000, 1.25  # the steps at which a sketch is drawn
MOST_OUTINGS = 8
PATIENCE = 100  # steps
REPEATS = 24  # of an action, before it is taken to be free of chance
SCOUT_STREAM = 0x4E59  # keeps the scout's random numbers apart from a learner's


class Discovery:
    """What has been seen of a domain, and the levels that follow from it.

    Attributes:
        levels: The lowest first. A single one means that no structure was found.
        steps: How many it has taken itself.
        was_cut_short: Whether the latest look for exits ran out of steps or outings.
    """

    def __init__(self, domain: Domain, seed: int) -> None:
        if len(domain.space) > MAX_LISTED:
            raise TooLarge(
                f"HEXQ keeps a record of every state, so it takes at most {MAX_LISTED:,}, not "
                f"{len(domain.space):,}: write the hierarchy yourself, and use the planner"
            )
        self.domain, self.seed, self.steps = domain, seed, 0
        self.samples = Samples(len(domain.space), len(domain.actions))
        self.levels: list[Level] = []
        self.was_cut_short = False
        self.flatten()

    @property
    def untried(self) -> Ints:
        """(states, actions). 1 where the state has been met and the action not taken."""
        return np.where(self.samples.known[:, None] & (self.samples.tries == 0), 1, 0)

    def sketch(self, budget: int) -> None:
        """Draw the levels, as soon as an episode has ended and their variables stay the same.

        In a large domain much is then still untried, which `review` makes up for.
        """
        budget, stop = min(budget, MOST_STEPS), FIRST_SKETCH
        while self._scout(self.untried, min(budget, stop), Errand.SEARCH) and self.steps == stop:
            self._scout(self._repeats(), budget, Errand.FETCH)
            before = [level.variables for level in self.levels]
            decomposer = self._draw(afresh=True)
            is_steady = before == [level.variables for level in self.levels]
            if is_steady and stop > FIRST_SKETCH and (self.samples.outcomes["next"] == ENDED).any():
                self._scout(decomposer.probes - self.samples.tries, budget, Errand.FETCH)
                self._draw(afresh=False)
                return
            stop = int(self.steps * GROWTH)
        self._complete(budget, afresh=True)

    def explore(self, budget: int) -> None:
        """Try everything before drawing the levels."""
        self._scout(self.untried, budget, Errand.SEARCH)
        self._complete(budget, afresh=True)

    def flatten(self) -> None:
        """Give up the hierarchy."""
        self.levels = Decomposer(self.domain.space, self.samples).revise([])

    def hear(self, steps: Records) -> None:
        """Count steps that a learner has taken."""
        self.samples = self.samples.plus(steps)

    def review(self, allowance: int, patience: int = PATIENCE, tries: int = 1) -> bool:
        """Spend up to `allowance` steps on what has fewer `tries` or is in doubt, add any exit that
        has come to light, and return whether the levels have changed."""
        before, budget = self.levels, self.steps + allowance
        wanted = self.samples.known[:, None] * (tries - self.samples.tries)
        self._scout(wanted, budget, Errand.SEARCH if tries > 1 else Errand.SWEEP, patience)
        self._complete(budget, afresh=False)
        return not _same(before, self.levels)

    def snapshot(self) -> Snapshot:
        snapshot = {"steps": np.array(self.steps), "outcomes": self.samples.outcomes}
        for number, level in enumerate(self.levels):
            snapshot |= {f"{number}/{name}": np.array(part) for name, part in vars(level).items()}
        return snapshot

    def restore(self, snapshot: Snapshot) -> None:
        self.steps = int(snapshot["steps"])
        self.samples = Samples(self.samples.states, self.samples.actions, snapshot["outcomes"])
        self.levels = []
        while f"{(number := len(self.levels))}/view" in snapshot:
            views = (tuple(snapshot[f"{number}/{name}"].tolist()) for name in ("variables", "view"))
            arrays = (
                snapshot[f"{number}/{name}"] for name in ("place", "offered", "block", "exits")
            )
            self.levels.append(Level(*views, *arrays))  # type: ignore[arg-type]

    def _repeats(self) -> Ints:
        """Second tries for the actions that have had too few to show chance."""
        tries = self.samples.tries
        short = (REPEATS - np.maximum(tries - 1, 0).sum(axis=0)) * ~self.samples.stochastic
        return np.where((tries == 1) & (np.cumsum(tries == 1, axis=0) <= short), 1, 0)

    def _complete(self, budget: int, afresh: bool) -> None:
        """Draw the levels, with more tries wherever the tests cannot yet decide."""
        self._scout(self._repeats(), budget, Errand.FETCH)
        decomposer = self._draw(afresh)
        for _ in range(MOST_OUTINGS):
            wanted = np.maximum(decomposer.wanted, decomposer.probes) - self.samples.tries
            tried = np.count_nonzero(self.samples.tries)
            if not self._scout(np.maximum(wanted, self.untried), budget, Errand.SWEEP):
                break
            decomposer = self._draw(afresh)
        is_finding = np.count_nonzero(self.samples.tries) > tried
        self.was_cut_short = bool(is_finding) or self.steps >= budget

    def _draw(self, afresh: bool) -> Decomposer:
        decomposer = Decomposer(self.domain.space, self.samples)
        outlines = [Outline(level.variables, level.exits) for level in self.levels[:-1]]
        self.levels = decomposer.decompose() if afresh else decomposer.revise(outlines)
        return decomposer

    def _scout(self, wanted: Ints, budget: int, errand: Errand, patience: int = PATIENCE) -> bool:
        """Returns whether it took any step. `budget` is the most that `steps` may come to."""
        if self.steps >= budget or not (errand is Errand.SEARCH or (wanted > 0).any()):
            return False
        rng = np.random.default_rng([self.seed, self.steps, SCOUT_STREAM])
        # A discovery outlives the engines that use it, so it keeps no simulator open.
        with closing(Play(self.domain, int(rng.integers(2**63)))) as play:
            scout = Scout(play, self.samples, np.maximum(wanted, 0), errand, rng)
            steps = scout.explore(budget - self.steps, patience)
        self.steps += len(steps)
        self.hear(steps)
        return len(steps) > 0


def _same(before: list[Level], after: list[Level]) -> bool:
    return len(before) == len(after) and all(
        old.variables == new.variables
        and np.array_equal(old.exits, new.exits)
        and np.array_equal(old.block, new.block)
        for old, new in zip(before, after, strict=True)
    )


def discover(domain: Domain, seed: int = 0, steps: int = MOST_STEPS) -> Discovery:
    """Find a hierarchy in at most this many steps. The domain's own plays no part."""
    discovery = Discovery(domain, seed)
    discovery.explore(steps)
    return discovery
