"""Run a learner on a discovered hierarchy, and keep that hierarchy true.

Every step that the learner takes is a further sample. From time to time, and in full before the run
may settle, discovery tries what is still untried and looks again. If it finds another exit, a new
learner starts on the new hierarchy; steps, episodes and contracts are numbered on from the last.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from domains.arrays import Records
from domains.rollouts import Players
from domains.strategy import Strategy
from economy.learning.episodes import CUT, EPISODE
from economy.learning.snapshots import Saved, Snapshot, Stateful, from_json, nest, unnest
from economy.market import Progress
from economy.protocol import accounting
from economy.world.world import MisfitError
from ehq_market.learners.hexq.discovery import MOST_STEPS, PATIENCE, Discovery
from ehq_market.learners.hexq.learner import HexqLearner
from ehq_market.ledger.jobs import Numbering, jobs_of
from ehq_market.running.central import CentralEngine, without_trade
from ehq_market.running.discovered.tracing import trace
from ehq_market.running.engines import Engine

REVIEW_GROWTH = 1.25  # of the steps, from one review to the next
REVIEW_SHARE = 0.02  # of the steps so far: what a passing review may spend
MOST_UNHEARD = 500_000  # steps held back from the samples, which are costly to add to
MOST_MISFITS = 4  # before the hierarchy is given up
log = logging.getLogger(__name__)


@dataclass
class _Tally:
    steps: int = 0  # these two are the present learner's
    calls: int = 0
    past_steps: int = 0  # and these, those of the learners before it
    past_calls: int = 0
    past_episodes: int = 0
    past_contracts: int = 0
    episodes: int = 0  # numbers used in all
    contracts: int = 0
    restarts: int = 0
    misfits: int = 0
    reviewed_at: int = 0
    audited: int = 0  # whether the present learner has had a full review, to its end


class Supervisor(Stateful):
    discovery: Saved[Discovery]
    tally: Saved[_Tally]
    under_way: Saved[Records]  # episodes
    waiting: Saved[Records]  # rewards whose next state is not yet known
    numberings: Saved[list[Numbering]]  # one for each learner, once there have been two

    def __init__(self, discovery: Discovery, start: Callable[[Discovery, int], Engine]) -> None:
        self.discovery, self._start = discovery, start
        self.tally = _Tally(reviewed_at=discovery.steps)
        self.engine = start(discovery, 0)
        self.pids = self.engine.pids
        self.hierarchy = self.engine.hierarchy
        self.under_way = np.zeros(0, EPISODE)
        self.waiting = np.zeros(0, accounting.TRANSFER)
        self.numberings = []
        self.unheard: list[Records] = []

    @property
    def steps(self) -> int:
        return self.discovery.steps + self.tally.past_steps + self.tally.steps

    @property
    def hexq_learner(self) -> HexqLearner | None:
        """Unless another algorithm learns on the hierarchy, or the run has gone flat."""
        learner = self.engine.learner if isinstance(self.engine, CentralEngine) else None
        return learner if isinstance(learner, HexqLearner) else None

    @property
    def players(self) -> Players | None:
        return self.engine.players

    def advance(self, budget: int, stop_if_settled: bool) -> Progress:
        tally = self.tally
        try:
            progress = self.engine.advance(budget - self.steps + tally.steps, stop_if_settled)
        except MisfitError:
            if len(self.discovery.levels) == 1:
                raise
            return self._recover(budget)
        tally.steps, tally.calls = progress.steps, progress.calls
        entries = self._renumbered(progress)
        self._overhear(entries)
        # Where a batch ends depends on the clock, so reviews wait for a milestone.
        may_review = progress.at_milestone or (progress.settled and stop_if_settled)
        if may_review and self._review(budget, progress.settled):
            return self._restart(entries)
        calls = tally.past_calls + tally.calls
        reckonings = progress.reckonings.copy()
        reckonings["steps"] += self.steps - tally.steps
        return progress._replace(
            reckonings=reckonings,
            entries=entries,
            open_episodes=self.under_way,
            steps=self.steps,
            calls=calls,
            settled=progress.settled and (bool(tally.audited) or len(self.discovery.levels) == 1),
        )

    def strategy(self) -> Strategy:
        return self.engine.strategy()

    def subsidies(self) -> Records:
        return self.engine.subsidies()

    def stored_tables(self) -> Snapshot:
        return self.engine.stored_tables()

    def count_entries(self) -> int:
        return self.engine.count_entries()

    def snapshot(self) -> Snapshot:
        self._flush()
        return super().snapshot() | nest("engine", self.engine.snapshot())

    def restore(self, snapshot: Snapshot) -> None:
        tally = from_json(snapshot["tally"], _Tally)
        if tally.steps + tally.restarts == 0:
            return  # its budget ran out during discovery, which has since been taken further
        super().restore(snapshot)
        if tally.restarts:
            self._replace_learner()
        self.engine.restore(unnest("engine", snapshot))

    def close(self) -> None:
        self.engine.close()

    def _renumbered(self, progress: Progress) -> accounting.Entries:
        tally = self.tally
        tables = [rows.copy() for rows in (*progress.entries, progress.open_episodes)]
        for rows in tables:
            is_inside = rows["episode"] != accounting.OUTSIDE
            rows["episode"] += tally.past_episodes * is_inside
            tally.episodes = int(rows["episode"].max(initial=tally.episodes - 1)) + 1
            if rows.dtype != EPISODE:
                rows["contract"] += tally.past_contracts * is_inside
                tally.contracts = int(rows["contract"].max(initial=tally.contracts - 1)) + 1
        self.under_way = tables.pop()
        return accounting.Entries(*tables)

    def _overhear(self, entries: accounting.Entries) -> None:
        if learner := self.hexq_learner:
            self.unheard.append(learner.collect())
        elif len(self.discovery.levels) > 1:
            steps, self.waiting = trace(self.waiting, entries)
            # The ledger shows a refused action as one that paid nothing.
            samples = self.discovery.samples
            self.unheard.append(steps[~np.isin(samples.pair(steps), samples.refused)])
        if sum(map(len, self.unheard)) > MOST_UNHEARD:
            self._flush()

    def _flush(self) -> None:
        if self.unheard:
            self.discovery.hear(np.concatenate(self.unheard))
        self.unheard = []

    def _review(self, budget: int, settled: bool) -> bool:
        """Returns whether the hierarchy has changed."""
        tally, is_full = self.tally, settled and not self.tally.audited
        is_due = is_full or self.steps >= REVIEW_GROWTH * tally.reviewed_at
        if not is_due or len(self.discovery.levels) == 1 or self.steps >= budget:
            return False
        self._flush()
        share = int(REVIEW_SHARE * self.steps)
        allowance, patience = (
            (MOST_STEPS, 10 * (PATIENCE + share)) if is_full else (share, PATIENCE)
        )
        has_changed = self.discovery.review(min(allowance, budget - self.steps), patience)
        tally.reviewed_at = self.steps
        tally.audited |= is_full and not self.discovery.was_cut_short
        return has_changed

    def _recover(self, budget: int) -> Progress:
        """The world has stopped because the hierarchy is wrong: look for what is missing."""
        self._flush()
        self.tally.misfits += 1
        allowance = min(MOST_STEPS, budget - self.steps)
        has_changed = self.discovery.review(allowance, self.steps, tries=2**self.tally.misfits)
        if not has_changed and self.tally.misfits >= MOST_MISFITS:
            self.discovery.flatten()
        return self._restart(without_trade(np.zeros(0, EPISODE)))

    def _restart(self, entries: accounting.Entries) -> Progress:
        tally, cut = self.tally, self.under_way.copy()
        cut["ending"] = CUT
        entries = entries._replace(
            episodes=np.concatenate([entries.episodes, cut], dtype=cut.dtype)
        )
        tally.past_steps, tally.steps = tally.past_steps + tally.steps, 0
        tally.past_calls, tally.calls = tally.past_calls + tally.calls, 0
        tally.past_episodes, tally.past_contracts = tally.episodes, tally.contracts
        tally.restarts, tally.audited = tally.restarts + 1, False
        self.under_way, self.waiting = cut[:0], self.waiting[:0]
        exits = " + ".join(str(len(level.exits)) for level in self.discovery.levels[:-1])
        now = f"with {exits} exits" if exits else "flat"
        log.warning(
            "Step %s: the hierarchy was wrong, so learning starts again %s.", self.steps, now
        )
        before = self.numberings or [Numbering(0, jobs_of(self.hierarchy))]
        self._replace_learner()
        self.numberings = [*before, Numbering(tally.episodes, jobs_of(self.hierarchy))]
        return Progress(entries, self.under_way, self.steps, tally.past_calls, False, True)

    def _replace_learner(self) -> None:
        self.engine.close()
        self.engine = self._start(self.discovery, self.tally.restarts)
        self.hierarchy = self.engine.hierarchy
