"""What a run says once, however often it rolls back to a commit."""

import logging

from domains.arrays import Records
from domains.hierarchy import Hierarchy
from economy.runtime import Economy
from ehq_market.ledger.unwritten import named
from ehq_market.running.engines import Engine
from ehq_market.running.watcher import Watcher
from ehq_market.store.manifest import Manifest

log = logging.getLogger(__name__)


class Announcer:
    def __init__(self, watcher: Watcher) -> None:
        self.watcher, self._told, self._warned = watcher, 0, set[int]()

    def trades(
        self, transfers: Records, first: int, hierarchy: Hierarchy, manifest: Manifest
    ) -> None:
        """Naming them takes time, so only for a watcher that listens."""
        start, stop = max(first, self._told), first + len(transfers)
        if start < stop and type(self.watcher).trades is not Watcher.trades:
            news, self._told = transfers[start - first :], stop
            self.watcher.trades(named("ledger", news, start, hierarchy, manifest.accounts))

    def unsaved_agents(self, engine: Engine, manifest: Manifest) -> None:
        if manifest.extensions is None or not isinstance(engine, Economy):
            return
        for seat, cause in engine.unsaved().items():
            if seat not in self._warned:
                self._warned.add(seat)
                name = [agent.name for agent in manifest.agents if agent.seat == seat][-1]
                log.warning(
                    "%s cannot be checkpointed, so this run cannot be resumed: %s. Give its class "
                    "a __getstate__ that returns plain data, and a __setstate__.",
                    *(name, cause),
                )
