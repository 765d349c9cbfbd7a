"""Drive a learner to its end: write its ledger, measure its policy, and commit as it goes.

After the loss of a process, everyone rolls back to the last commit. Rounds are deterministic, so
the run then repeats itself exactly, and the final ledger is the same.
"""

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from domains.errors import EhqError
from economy.market import Progress
from economy.members import Member
from economy.runtime import ProcessLostError
from ehq_market import census
from ehq_market.engines import Engine, Plan
from ehq_market.folder import RunFolder, numbered
from ehq_market.ledger.index import LedgerIndex
from ehq_market.ledger.writer import LedgerWriter
from ehq_market.logbook import Logbook
from ehq_market.manifest import Manifest, Status
from ehq_market.measuring import Yardstick
from ehq_market.safety import unsafe_agents
from ehq_market.settings import STEP_CAP
from ehq_market.watcher import Watcher

MIN_COMMIT_INTERVAL = 2.0  # seconds of learning
COMMIT_SHARE = 0.03  # of the time spent learning
MAX_LOSSES = 5  # in a row, with no commit between


def drive(folder: RunFolder, plan: Plan, yardstick: Yardstick, watcher: Watcher) -> None:
    """Carry a run on from its last commit."""
    lost_at: list[int] = []
    while True:
        manifest = folder.read_manifest()
        manifest.recoveries += lost_at.count(manifest.commit)
        try:
            with (
                closing(plan.start(watcher.starting)) as engine,
                LedgerWriter(
                    folder.path, manifest.accounts, manifest.ledger or LedgerIndex()
                ) as ledger,
            ):
                _Stint(folder, manifest, plan, engine, ledger, yardstick, watcher).run()
            return
        except ProcessLostError as error:
            lost_at.append(manifest.commit)
            if lost_at.count(manifest.commit) == MAX_LOSSES:
                cause = str(error).strip().partition("\n")[0]
                raise EhqError(f"the run's processes keep dying: {cause}") from error
            watcher.stage("Recovering from the loss of a process")


class _Stint:
    """The stretch of a run between one start of its processes and their end."""

    def __init__(
        self,
        folder: RunFolder,
        manifest: Manifest,
        plan: Plan,
        engine: Engine,
        ledger: LedgerWriter,
        yardstick: Yardstick,
        watcher: Watcher,
    ) -> None:
        self.folder, self.manifest, self.plan, self.engine = folder, manifest, plan, engine
        self.ledger, self.watcher = ledger, watcher
        results = (
            folder.read_arrays(numbered("results", manifest.commit)) if manifest.commit else {}
        )
        self.logbook = Logbook(yardstick, results)
        self.commit_due = manifest.learn_seconds + MIN_COMMIT_INTERVAL

    def run(self) -> None:
        manifest, budget = self.manifest, self.plan.settings.steps
        episodes = manifest.ledger.episodes if manifest.ledger else 0
        self._restore()
        with _deferred_interrupt() as interrupted:
            while manifest.status == "running":
                began = time.perf_counter()
                progress = self.engine.advance(budget or STEP_CAP, stop_if_settled=budget is None)
                if progress.members:
                    self._take_census(progress.members)
                self.ledger.append(progress.entries)
                self.logbook.note(progress.reckonings)
                manifest.learn_seconds += time.perf_counter() - began
                manifest.steps, manifest.calls = progress.steps, progress.calls
                episodes += len(progress.entries.episodes)
                manifest.status = status_of(progress, budget, interrupted.is_set())
                is_over = manifest.status != "running"
                if progress.at_milestone or is_over:
                    manifest.checks.append(self.logbook.check(self.engine, manifest, episodes))
                if is_over or (manifest.checks and manifest.learn_seconds >= self.commit_due):
                    self._commit(progress)
                self.watcher.update(manifest)
        if manifest.status == "interrupted":
            raise KeyboardInterrupt

    def _restore(self) -> None:
        manifest, folder = self.manifest, self.folder
        manifest.status, manifest.settings = "running", self.plan.settings.model_dump()
        manifest.agents = census.housed(manifest.agents, self.engine.pids)
        if manifest.commit:
            self.engine.restore(folder.read_arrays(numbered("checkpoint", manifest.commit)))
        folder.commit(manifest)

    def _take_census(self, members: Sequence[Member]) -> None:
        manifest, engine = self.manifest, self.engine
        records = census.updated(manifest.agents, members, engine.hierarchy)
        manifest.agents = census.housed(records, engine.pids)
        self.ledger.admit(manifest.accounts)

    def _relabel(self) -> None:
        """The agents whose views are unsafe may not be those that the run began with."""
        manifest, names = self.manifest, set(self.manifest.accounts)
        kept = [each for each in manifest.unsafe if each.partition(": ")[0] not in names]
        task = self.logbook.yardstick.domain
        manifest.unsafe = [
            *kept,
            *unsafe_agents(task, self.plan.settings, manifest.agents).values(),
        ]

    def _commit(self, progress: Progress) -> None:
        manifest, folder, began = self.manifest, self.folder, time.perf_counter()
        manifest.ledger = self.ledger.commit(progress.open_episodes)
        manifest.learn_seconds += time.perf_counter() - began
        began, results = time.perf_counter(), self.logbook.results
        manifest.commit += 1
        folder.write_arrays(numbered("checkpoint", manifest.commit), self.engine.snapshot())
        if manifest.status != "running":
            results = results | self.plan.describe_tables(self.engine.tables())
            self._relabel()
        folder.write_arrays(numbered("results", manifest.commit), results)
        folder.commit(manifest)
        cost = time.perf_counter() - began
        manifest.checkpoint_seconds += cost
        self.commit_due = manifest.learn_seconds + max(MIN_COMMIT_INTERVAL, cost / COMMIT_SHARE)


def status_of(progress: Progress, budget: int | None, interrupted: bool) -> Status:
    if budget is None and progress.settled:
        return "settled"
    if progress.steps >= (budget or STEP_CAP):
        return "budget" if budget else "cap"
    return "interrupted" if interrupted else "running"


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Let the first Ctrl-C wait for the end of a round. A second one acts at once."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, before)

    before = signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, before)
