"""Drive a learner to its end: write its ledger, measure its policy, and commit as it goes.

After the loss of a process, everyone rolls back to the last commit. Rounds are deterministic, so
the run then repeats itself exactly, and the final ledger is the same.
"""

import time
from collections.abc import Sequence
from contextlib import closing

from domains.errors import EhqError
from economy.market import Progress
from economy.protocol.members import Member
from economy.runtime import ProcessLostError
from ehq_market.ledger.writer import LedgerWriter
from ehq_market.running import census
from ehq_market.running.announcer import Announcer
from ehq_market.running.check_log import CheckLog
from ehq_market.running.course import Course, Stretch
from ehq_market.running.engines import Engine, Setup
from ehq_market.running.evaluator import Evaluator
from ehq_market.running.review import Review
from ehq_market.running.safety import still_unsafe
from ehq_market.running.signals import deferred_signals
from ehq_market.running.watcher import Watcher
from ehq_market.store.checkpoints import read_checkpoint, write_checkpoint
from ehq_market.store.folder import RunFolder, numbered
from ehq_market.store.manifest import Manifest

MIN_COMMIT_INTERVAL = 2.0  # seconds of learning
COMMIT_SHARE = 0.03  # of the time spent learning
MAX_LOSSES = 5  # in a row, with no commit between


def drive(folder: RunFolder, setup: Setup, evaluator: Evaluator, watcher: Watcher) -> None:
    """Carry a run on from its last commit."""
    lost_at, announcer = list[int](), Announcer(watcher)
    earlier_recoveries = folder.read_manifest().recoveries
    while True:
        manifest = folder.read_manifest()
        manifest.recoveries = earlier_recoveries + len(lost_at)
        try:
            with (
                closing(setup.start(watcher.starting)) as engine,
                LedgerWriter(folder.path, manifest.accounts, manifest.ledger) as ledger,
            ):
                _Driver(folder, manifest, setup, engine, ledger, evaluator, announcer).run()
            return
        except ProcessLostError as error:
            lost_at.append(manifest.commit)
            if lost_at.count(manifest.commit) == MAX_LOSSES:
                cause = str(error).strip().partition("\n")[0]
                raise EhqError(f"the run's processes keep dying: {cause}") from error
            watcher.stage("Recovering from the loss of a process")


class _Driver:
    """The part of a run between one start of its processes and their end."""

    def __init__(
        self,
        folder: RunFolder,
        manifest: Manifest,
        setup: Setup,
        engine: Engine,
        ledger: LedgerWriter,
        evaluator: Evaluator,
        announcer: Announcer,
    ) -> None:
        self.folder, self.manifest, self.setup, self.engine = folder, manifest, setup, engine
        self.ledger, self.announcer, self.hierarchy = ledger, announcer, engine.hierarchy
        results = (
            folder.read_arrays(numbered("results", manifest.commit)) if manifest.commit else {}
        )
        self.evaluator = evaluator = evaluator.for_run(setup.settings, manifest.checks)
        self.check_log = CheckLog(results)
        self.review = Review(evaluator, manifest.extensions is not None, self._unsafe_views)
        so_far = manifest.steps, manifest.learn_seconds, manifest.review_at
        self.course = Course(engine, evaluator, self.review, self._record, *so_far)
        self.episodes = manifest.ledger.episodes if manifest.ledger else 0
        self.transfers = manifest.ledger.transfers if manifest.ledger else 0
        self.commit_due = manifest.learn_seconds + MIN_COMMIT_INTERVAL

    def run(self) -> None:
        manifest = self.manifest
        self._restore()
        with deferred_signals() as signals:
            self.evaluator.is_interrupted = lambda: signals
            for stretch in self.course:
                self._note(stretch, is_interrupted=bool(signals))
                if manifest.status != "running" or manifest.learn_seconds >= self.commit_due:
                    self._commit(stretch.progress)
                self.announcer.watcher.update(manifest)
                if manifest.status == "interrupted":
                    break

    def _record(self, progress: Progress) -> None:
        if progress.members:
            self._take_census(progress.members)
        self.ledger.append(progress.entries)
        self.check_log.note(progress.reckonings)
        transfers = progress.entries.transfers
        self.announcer.trades(transfers, self.transfers, self.hierarchy, self.manifest)
        self.hierarchy = self.engine.hierarchy  # discovery changes it after the last trade under it
        self.episodes += len(progress.entries.episodes)
        self.transfers += len(transfers)

    def _note(self, stretch: Stretch, is_interrupted: bool) -> None:
        """Bring the manifest up to date, with a check of the policy if one is due."""
        manifest, course, (progress, status, reading) = self.manifest, self.course, stretch
        manifest.steps, manifest.calls = progress.steps, progress.calls
        manifest.fewest_tries = progress.fewest_tries
        manifest.learn_seconds, manifest.review_at = course.seconds, course.review_at
        if reading and status != "running":
            manifest.shortfall = self.review.of(reading, progress).shortfall
        if reading or is_interrupted or self._is_check_due(progress):
            self.check_log.add(reading or course.read(), self.engine, manifest, self.episodes)
        manifest.status = "interrupted" if is_interrupted and status == "running" else status

    def _is_check_due(self, progress: Progress) -> bool:
        manifest = self.manifest
        if not manifest.checks and manifest.learn_seconds >= self.commit_due:
            return True  # a commit holds the policy of the last check
        return progress.at_milestone and self.evaluator.is_due(progress.steps)

    def _restore(self) -> None:
        manifest, folder = self.manifest, self.folder
        manifest.status, manifest.shortfall = "running", None
        manifest.settings = self.setup.settings.model_dump()
        self.evaluator.record_standards(manifest)
        manifest.agents = census.housed(manifest.agents, self.engine.pids)
        if manifest.commit:
            self.engine.restore(read_checkpoint(folder, manifest, self.evaluator.domain))
        folder.commit(manifest)
        self.hierarchy = self.engine.hierarchy
        self.announcer.unsaved_agents(self.engine, manifest)

    def _take_census(self, members: Sequence[Member]) -> None:
        manifest, engine = self.manifest, self.engine
        records = census.updated(manifest.agents, members, engine.hierarchy)
        manifest.agents = census.housed(records, engine.pids)
        self.ledger.admit(manifest.accounts)

    def _unsafe_views(self, steps: int) -> list[str]:
        manifest, task = self.manifest, self.evaluator.domain
        return still_unsafe(manifest.unsafe, task, self.setup.settings, manifest.agents, steps)

    def _commit(self, progress: Progress) -> None:
        manifest, folder, began = self.manifest, self.folder, time.perf_counter()
        manifest.ledger = self.ledger.commit(progress.open_episodes)
        self.course.seconds = manifest.learn_seconds = (
            self.course.seconds + time.perf_counter() - began
        )
        began, results = time.perf_counter(), self.check_log.results
        manifest.commit += 1
        manifest.numberings = self.setup.numberings(self.engine)
        write_checkpoint(folder, manifest, self.engine.snapshot())
        self.announcer.unsaved_agents(self.engine, manifest)
        if manifest.status != "running":
            results = results | self.engine.stored_tables()
            manifest.unsafe = self._unsafe_views(progress.steps)
        folder.write_arrays(numbered("results", manifest.commit), results)
        folder.commit(manifest)
        cost = time.perf_counter() - began
        manifest.checkpoint_seconds += cost
        self.commit_due = manifest.learn_seconds + max(MIN_COMMIT_INTERVAL, cost / COMMIT_SHARE)
