"""Bring trained agents from an earlier run into a new economy (thesis 6.3).

They come from its last checkpoint, which holds only arrays. A planner brings its model, which knows
nothing of goals or callers. An `ehq` agent brings its tables, and explores and learns afresh.
"""

import logging
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from domains.arrays import Records
from domains.errors import EhqError
from domains.hierarchy import Hierarchy
from economy.agents.hosted import Factory
from economy.agents.planner import warm_start_of
from economy.learning.snapshots import Snapshot, unnest
from economy.population.seats import Seats
from economy.protocol.contexts import Contexts
from economy.protocol.members import Member
from economy.protocol.messages import NO_STEPS
from economy.protocol.rules import Rules
from economy.world.growth import saved_met
from ehq_market.store.checkpoints import read_checkpoint
from ehq_market.store.folder import RunFolder
from ehq_market.store.saved_run import SavedRun

MOST_TRIES = 64  # that an inherited outcome counts for, so that new experience soon outweighs it
log = logging.getLogger(__name__)


class WarmStart(NamedTuple):
    origin: str
    learned: Snapshot


def warm_starts_for(
    contexts: Contexts, rules: Rules, heirs: Sequence[tuple[Member, str]]
) -> dict[int, WarmStart]:
    """By seat. The heirs of a subtask take after its agents in turn, incumbent first."""
    sources = {path: _Source(path) for _, path in heirs}
    turns = cache(lambda path, *likeness: cycle(sources[path].donors(contexts, rules, *likeness)))
    found, unmatched = {}, {}
    for heir, path in heirs:
        likeness = heir.subtask, heir.traits.plans, heir.sees(contexts.hierarchy)
        if start := next(turns(path, *likeness), None):
            found[heir.seat] = start
        else:
            unmatched[heir.trade] = path
    need = "one of the same subtask and kind, with the same variables in its view"
    for path in sources:
        if not any(heir.seat in found for heir, source in heirs if source == path):
            raise EhqError(f"{path} has no agent to reuse: it takes {need}")
    for subtask, path in unmatched.items():
        log.warning(
            "%s starts untrained: %s has no agent for it, which takes %s.", subtask, path, need
        )
    return found


def incumbents_of(path: str) -> list[Snapshot]:
    """By subtask: the warm start that its incumbent gives, just as it is."""
    source = _Source(path)
    return [source.warm_start(seat) for seat in source.seats.incumbents]


class _Source:
    def __init__(self, path: str) -> None:
        self.path, run = path, SavedRun(RunFolder(Path(path)))
        self.hierarchy = run.domain.hierarchy
        self.saved = read_checkpoint(run.files, run.manifest, None) if run.manifest.commit else {}
        if not (seats := unnest("market/reckoner/seats", self.saved)):
            raise EhqError(f"{path} holds no trained market on a domain's own hierarchy")
        self.seats, self.contextual = (
            Seats.of(seats),
            run.manifest.settings["algorithm"] == "planner",
        )

    @cached_property
    def contexts(self) -> Contexts:
        laid_out = saved_met(unnest("market/world", self.saved), "laid_out")
        return Contexts(self.hierarchy, laid_out)

    def warm_start(self, seat: int) -> Snapshot:
        if len(resting := self._resting(seat)):
            return warm_start_of(resting.copy())
        member = self.seats.member(seat)
        agent = Factory(self.contexts.terms(member.subtask, self.contextual)).create(member.traits)
        agent.restore(unnest(f"agents/{seat}/agent", self.saved))
        return agent.warm_start()

    def _resting(self, seat: int) -> Records:
        return self.saved.get(f"agents/{seat}/resting", NO_STEPS)

    def donors(
        self, contexts: Contexts, rules: Rules, subtask: int, plans: bool, view: tuple[int, ...]
    ) -> list[WarmStart]:
        new, old = contexts.hierarchy, self.hierarchy
        node, names = new.subtasks[subtask], [each.name for each in old.subtasks]
        if node.name not in names:
            return []
        theirs, seats = names.index(node.name), self.seats
        if _variables(old, old.subtasks[theirs].view) != _variables(new, node.view):
            return []
        terms, donors = self.contexts.terms(theirs, self.contextual), []
        lines = contexts.terms(subtask, rules.contextual).choices.shape
        same_lines = terms.choices.shape == lines and old.subtasks[theirs].slots == node.slots
        for seat in sorted(seats.present(theirs), key=lambda each: each not in seats.incumbents):
            member = seats.member(seat)
            learned = unnest(f"agents/{seat}/agent", self.saved) or len(self._resting(seat))
            seen, wanted = (
                set(_variables(*each)) for each in ((old, member.sees(old)), (new, view))
            )
            fits = wanted <= seen if plans else wanted == seen and same_lines
            if fits and learned and member.traits.guest is None and member.traits.plans == plans:
                warm_start = _loosened(self.warm_start(seat), old.actions, new.actions)
                donors.append(WarmStart(f"{self.path}:{member.name}", warm_start))
        return donors


def _variables(hierarchy: Hierarchy, view: tuple[int, ...]) -> list[tuple[str, int]]:
    return [(hierarchy.space.names[place], hierarchy.space.sizes[place]) for place in view]


def _loosened(warm_start: Snapshot, old: Sequence[str], new: Sequence[str]) -> Snapshot:
    """With the new economy's numbers for actions, and ready to be proved wrong."""
    if "steps" not in warm_start:
        return warm_start | {"tries": np.zeros_like(warm_start["tries"])}
    steps = warm_start["steps"]
    entries = np.unique(steps[["state", "action", "feature"]], return_inverse=True)[1]
    tries = np.bincount(entries, steps["times"])[entries]
    steps["times"] = np.ceil(steps["times"] * np.minimum(MOST_TRIES / tries, 1))
    numbers = np.array([new.index(action) if action in new else -1 for action in old])
    steps["action"] = numbers[steps["action"]]
    return warm_start_of(steps[steps["action"] >= 0], doubted=True)
