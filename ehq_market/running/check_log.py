"""The checks of a run's policy, and what the run folder keeps of them."""

import numpy as np

from domains.arrays import Records
from economy.learning.snapshots import nest
from economy.protocol.accounting import RECKONING
from ehq_market.running.engines import Engine
from ehq_market.running.evaluator import Reading
from ehq_market.store import stored_domain
from ehq_market.store.folder import Arrays
from ehq_market.store.manifest import Check, Manifest

CHECKED = ("strategy/", "subsidies/", "domain/")
RECKONINGS = "reckonings/rows"


class CheckLog:
    def __init__(self, results: Arrays) -> None:
        self._checked = {name: each for name, each in results.items() if name.startswith(CHECKED)}
        self._reckonings = [results.get(RECKONINGS, np.zeros(0, RECKONING))]

    @property
    def results(self) -> Arrays:
        """The policy of the last check, the root's subsidies at every check, and the reckonings."""
        return self._checked | {RECKONINGS: np.concatenate(self._reckonings, dtype=RECKONING)}

    def note(self, reckonings: Records) -> None:
        if len(reckonings):
            self._reckonings.append(reckonings)

    def add(self, reading: Reading, engine: Engine, manifest: Manifest, episodes: int) -> None:
        """Measure the policy, and add the check to the manifest."""
        hierarchy, domain = reading.hierarchy, reading.evaluator.domain
        subsidies = self._subsidies(engine, manifest)
        self._checked = nest("strategy", reading.strategy._asdict()) | subsidies
        if hierarchy is not domain.hierarchy:
            self._checked |= nest("domain", stored_domain.to_arrays(hierarchy, domain.grid))
        so_far = {"steps": reading.steps, "calls": manifest.calls, "episodes": episodes}
        fields = reading.measure._asdict() | so_far | {"seconds": reading.seconds}
        manifest.checks.append(Check.model_validate(fields))

    def _subsidies(self, engine: Engine, manifest: Manifest) -> Arrays:
        exits, earlier = engine.subsidies(), self._checked.get("subsidies/amount")
        amounts = np.full((len(manifest.checks) + 1, len(exits)), np.nan, np.float32)
        if earlier is not None and all(  # or else the hierarchy or the layout has changed
            np.array_equal(self._checked[f"subsidies/{key}"], exits[key])
            for key in ("job", "state")
        ):
            amounts[:-1] = earlier
        amounts[-1] = exits["subsidy"]
        return nest("subsidies", {"job": exits["job"], "state": exits["state"], "amount": amounts})
