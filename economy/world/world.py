"""Many episodes at once, played from the book one round at a time."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from domains.arrays import Bools, Ints, Records, bound, kernel
from domains.errors import DomainError, EhqError, TooLarge
from domains.sampling.environments import Environment, Simulated, Source, no_table, open_environment
from domains.space import View
from domains.strategy import no_forecasts
from economy.learning.episodes import CUT, EPISODE, OPEN
from economy.learning.snapshots import Saved, Snapshot, Stateful, flatten
from economy.protocol import accounting
from economy.protocol.contexts import Contexts
from economy.protocol.members import Member
from economy.protocol.messages import NOWHERE, REPORT, RESULT
from economy.protocol.reach import Met
from economy.protocol.rules import Rules
from economy.world import state
from economy.world.growth import saved_met, with_findings, with_starts
from economy.world.hooks import Hooks
from economy.world.indirect import reprice
from economy.world.opening import MAX_TURNS, SPARE_REPORTS, laid_out, open_venue
from economy.world.state import Venue
from economy.world.ticks import Known, take_ticks
from economy.world.turns import take_turns

STEPS_PER_NEW_WORLD = 256
SAFE_SCALE = 1e-7  # of the largest amount: rewards below this cannot overflow a sound price
MOST_NEW_STARTS = 2000  # that a layout grows for


class MisfitError(DomainError):
    """A step has shown that the hierarchy does not fit the domain. That step is in the ledger."""


class World(Stateful):
    venue: Saved[Venue]
    environment: Saved[Environment]
    forecasts: Saved[Records]  # as the root last had them, if there are effectors

    def __init__(self, contexts: Contexts, source: Source, rules: Rules) -> None:
        self.contexts, self.hierarchy, self.rules = contexts, contexts.hierarchy, rules
        self.met = contexts.met  # it may come to be more than the layout allows for
        self._most_starts = MOST_NEW_STARTS + 2 * len(self.met.starts if self.met else ())
        self.hooks = Hooks(rules.extensions)
        self.venue = open_venue(contexts, rules, self.hooks)
        self.status = self.venue.status[0]
        self.environment = open_environment(source, self.hierarchy, rules.worlds, rules.seed)
        self._table = no_table() if isinstance(self.environment, Simulated) else self.environment
        self.effectors, ticks = int(self.status["effectors"]), self.hierarchy.effectors
        self.forecasts = no_forecasts(
            self.hierarchy.jobs, len(self.hierarchy.space) if ticks else 0
        )
        loop: Callable[..., bool] = take_ticks if ticks else take_turns
        given = [Known(ticks, self.forecasts)] if ticks else []
        self._take_turns = partial(bound(loop, *given, self.venue, self._table, 0), *given)
        self._entries = bytearray(), bytearray(), bytearray()
        self._sorted = np.zeros(len(self.venue.journal.reports), REPORT)
        self._ends = np.zeros(len(self.venue.book.agents), np.int64)
        self.uncollected = 0  # transfers that have not been collected

    @property
    def steps(self) -> int:
        return int(self.status["steps"])

    @property
    def episodes(self) -> int:
        """How many have begun."""
        return int(self.status["episodes"])

    @property
    def worlds(self) -> int:
        """How many are in play. Few take the fewest steps, and many keep simulators busy."""
        fewest, most = self.rules.fewest_worlds, self.rules.worlds
        return min(
            max(fewest or most, 1 << (self.steps // STEPS_PER_NEW_WORLD).bit_length() >> 1), most
        )

    @property
    def scale(self) -> float:
        """The largest reward in size so far; 1 until there has been any."""
        return float(self.status["scale"]) or 1.0

    def open_round(self, turns: int) -> None:
        status, worlds = self.status, self.venue.worlds
        status["round"] += 1
        status["closed"] = status["reports"] = status["findings"] = 0
        status["steps_before"], status["spare_reports"] = self.steps, SPARE_REPORTS
        status["simulates"], status["worlds"] = self._table is not self.environment, self.worlds
        status["stranded"], worlds["turns"] = 0, 0
        in_play = self.worlds * self.effectors
        worlds["turns"][:in_play] = min(turns, MAX_TURNS // in_play)
        worlds["awaited"], worlds["refused"], worlds["has_ranking"] = state.NOTHING, False, False
        reprice(self.contexts, self.rules, self.venue, self.scale)

    def play(self, until: int) -> tuple[Records, Records]:
        """Play until each world has used its turns or needs an answer.

        Returns the questions, and the results of auctions for the user's agents.
        """
        status, journal, is_paused = self.status, self.venue.journal, True
        status["unserved"], status["questions"], results = len(self.venue.worlds), 0, []
        journal.calls["stage"] = state.IDLE
        while is_paused or self._has_simulated():
            status["transfers"] = status["offers"] = status["results"] = 0
            is_paused = self._take_turns(self.venue, self._table, until)
            if status["fault"] in (state.OVERFLOW, state.RULE_FAILED):  # its amounts are wrong
                raise self.fault()
            self.add_transfers(journal.transfers[: status["transfers"]])
            self._entries[2].extend(_bytes(journal.offers[: status["offers"]]))
            results.append(journal.results[: status["results"]].tobytes())
        goes_on = self.is_sound and self.steps < until
        questions = journal.questions[: status["questions"] * goes_on]
        return questions, np.frombuffer(b"".join(results), RESULT)

    def _has_simulated(self) -> bool:
        """Have the simulator answer the calls that are due, if there are any, for another pass."""
        calls = self.venue.journal.calls
        if not isinstance(self.environment, Simulated):
            return False
        if not len(due := np.flatnonzero(calls["stage"] == state.DUE)):
            return False
        wanted = zip(
            due.tolist(), calls["episode"][due].tolist(), calls["action"][due].tolist(), strict=True
        )
        calls[due] = [(0, *call[1:], state.ANSWERED) for call in self.environment.answer(wanted)]
        self.status["unserved"] = len(calls)
        return True

    def close_round(self) -> dict[int, Records]:
        """Returns each agent's reports. They last until the next round."""
        status, journal = self.status, self.venue.journal
        self._entries[1].extend(_bytes(journal.episodes[: status["closed"]]))
        if self.met is not None and status["findings"]:
            findings = journal.findings[: status["findings"]]
            self.met = with_findings(self.met, self.hierarchy, self.venue.hidden, findings)
        _sort_by_agent(journal.reports[: status["reports"]], self._sorted, self._ends)
        ends = self._ends.tolist()
        spans = enumerate(zip([0, *ends], ends, strict=False))
        return {agent: self._sorted[first:end] for agent, (first, end) in spans if first < end}

    def hide_strays(self) -> bool:
        """Keep from all agents any variable that a subtask has changed without seeing it.

        With safe views such a variable matters to no one. Left in a caller's view, it would send
        the caller's children after exits that they cannot reach. Returns whether one is new.
        """
        status = self.status
        start, end = status["strayed_from"], status["strayed_to"]
        status["strayed_from"] = end
        subtask = int(status["strayed_subtask"])
        has_strayed = start != end and self.hierarchy.effectors is None  # or another may have
        return bool(has_strayed) and self._hide(subtask, np.array([[start], [end]]), seen=())

    def hide_unseen_changes(self, member: Member, reports: Records) -> bool:
        """The same, for a planner's own view and the reports of its actions."""
        positions, reports = self.contexts.positions, reports[reports["reached"] != NOWHERE]
        before = reports["line"] % positions.count(member.subtask)
        moves = np.stack([positions.places(member.subtask).seen[before], reports["reached"]])
        return self._hide(member.subtask, moves, member.sees(self.hierarchy))

    def _hide(self, subtask: int, moves: Ints, seen: View) -> bool:
        """Hide what differs, outside `seen`, between the two rows of view states."""
        states, space = self.hierarchy.showing(subtask, moves), self.hierarchy.space
        values = np.array(np.unravel_index(states, space.sizes))
        changed = (values[:, 0] != values[:, 1]).any(axis=1) & ~self.venue.hidden
        changed[list(seen)] = False
        if changed.any():
            self.venue.hidden[changed] = True
            self._apply_hiding()
            if self.met is not None:
                self.met = with_starts(self.met, self.hierarchy, self.venue.hidden, self.met.starts)
        return bool(changed.any())

    @property
    def has_outgrown_layout(self) -> bool:
        parts = zip(self.met or (), self.contexts.met or (), strict=True)
        return not all(now is then or np.array_equal(now, then) for now, then in parts)

    def grow(self) -> None:
        """Lay out all that has been met. Episodes are cut short, and the books are blank."""
        if self.met is not None and len(self.met.starts) > self._most_starts:
            raise TooLarge(
                f"the simulator has started in over {MOST_NEW_STARTS:,} states, and a task this "
                "large is laid out anew for each: give the domain its `start` and `step` too"
            )
        self.cut_contracts_of(range(len(self.venue.book.agents)))
        self._lay_out(self.met)

    def _lay_out(self, met: Met | None) -> None:
        old, seen = self.venue, self.contexts.positions.plain[0]
        self.contexts = Contexts(self.hierarchy, met)
        self.venue = new = old._replace(**laid_out(self.contexts, self.rules, old))
        positions = np.searchsorted(self.contexts.positions.plain[0], seen)
        new.starts[positions] = old.starts[: len(seen)]
        self._apply_hiding()

    def _apply_hiding(self) -> None:
        projections = self.hierarchy.projections(np.flatnonzero(self.venue.hidden).tolist())
        layout = self.venue.layout._replace(projections=projections)
        self.venue = self.venue._replace(layout=layout)

    def collect(self) -> accounting.Entries:
        """Hand over what has been traded since the last collection."""
        journal = zip(self._entries, self.venue.journal, strict=False)
        self._entries, self.uncollected = (bytearray(), bytearray(), bytearray()), 0
        return accounting.Entries(*(np.frombuffer(kept, rows.dtype) for kept, rows in journal))

    def add_transfers(self, transfers: Records) -> None:
        self._entries[0].extend(_bytes(transfers))
        self.uncollected += len(transfers)

    def cut_contracts_of(self, seats: Sequence[int]) -> None:
        """Cut short every episode in which one of these agents holds a contract."""
        if not seats:
            return
        worlds, frames = self.venue.worlds, self.venue.frames
        doomed = np.asarray((self._is_open() & np.isin(frames["agent"], seats)).any(axis=1))
        doomed = np.asarray(doomed.reshape(-1, self.effectors).any(axis=1))
        self._entries[1].extend(_bytes(self._episodes(doomed, CUT)))
        worlds["depth"][doomed.repeat(self.effectors)] = state.BETWEEN_EPISODES

    def contexts_in_use(self) -> Bools:
        """The root's, and those of the open contracts."""
        frames, in_use = self.venue.frames, np.zeros(len(self.venue.schedules), np.bool_)
        in_use[0] = in_use[frames["context"][self._is_open()]] = True
        return in_use

    def _is_open(self) -> Bools:
        """By world and depth."""
        depths: Ints = self.venue.worlds["depth"]
        return np.arange(self.venue.frames.shape[1]) <= depths[:, None]

    def open_episodes(self) -> Records:
        depths = self.venue.worlds["depth"][:: self.effectors]
        return self._episodes(depths != state.BETWEEN_EPISODES, OPEN)

    def _episodes(self, chosen: Bools, ending: int) -> Records:
        worlds = self.venue.worlds.reshape(-1, self.effectors)[chosen]
        episodes = np.zeros(len(worlds), EPISODE)
        episodes["episode"], episodes["steps"] = worlds["episode"][:, 0], worlds["steps"][:, 0]
        episodes["reward"], episodes["ending"] = worlds["reward"].sum(axis=1), ending
        return episodes

    def snapshot(self) -> Snapshot:
        growth = flatten("met", self.met) | flatten("laid_out", self.contexts.basis)
        return super().snapshot() | growth

    def restore(self, snapshot: Snapshot) -> None:
        # One of an earlier format has no basis, and every view whole in every context.
        basis, is_stocked = (
            saved_met(snapshot, "laid_out"),
            self.venue.layout.subtasks["stock"].any(),
        )
        if self.met is not None or (basis is None and is_stocked):
            self._lay_out(basis)
            self.met = saved_met(snapshot, "met")
        super().restore(snapshot)
        self._apply_hiding()

    def close(self) -> None:
        self.environment.close()

    @property
    def is_sound(self) -> bool:
        return bool(self.status["fault"] == state.SOUND)

    def fault(self) -> EhqError:
        fault = self.status["fault"]
        if fault == state.OVERFLOW:
            cause = "prices have diverged, so cool faster with a smaller c_alpha"
            if self.scale > accounting.MAX_AMOUNT / accounting.UNIT * SAFE_SCALE:
                cause = "scale the rewards down"
            return EhqError(f"a transfer overflows the ledger's 64 bits: {cause}")
        if fault == state.RULE_FAILED:
            count, least, *numbers = self.venue.journal.failed
            given = np.array(numbers[: int(count)])
            return self.hooks.failure(int(self.status["fault_job"]), given[given > least])
        job = self.hierarchy.job_name(int(self.status["fault_job"]))
        if fault == state.ENDED_IN_SHARED:
            return MisfitError(
                f"the episode ended inside {job}; in a hierarchy this large, a subtask with a "
                "single exit may end the episode only through that exit"
            )
        where = self.hierarchy.space.describe(int(self.status["fault_state"]))
        if fault == state.NO_FIRST_MOVE:
            return MisfitError(f"{job} has no child that it can start with at ({where})")
        return MisfitError(
            f"a condition of {job} reads a variable that changed unseen, at ({where}): "
            "add it to what the subtask sees"
        )


def _bytes(records: Records) -> memoryview:
    return records.view(np.uint8).data


@kernel
def _sort_by_agent(reports: Records, into: Records, ends: Ints) -> None:
    """A counting sort, which keeps each agent's reports in order."""
    ends[:] = 0
    for report in reports:
        ends[report.agent] += 1
    total = 0
    for agent in range(len(ends)):
        total, ends[agent] = total + ends[agent], total
    for report in reports:
        into[ends[report.agent]] = report
        ends[report.agent] += 1
