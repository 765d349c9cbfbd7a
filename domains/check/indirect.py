"""When an indirect subsidy is exact (thesis 6.4).

From the payee's return to the payer's call, a payment is *owed*. The payer must be sure to come,
nothing may change the variable meanwhile, and its worth must add to that of all else.
"""

from collections.abc import Iterator

import numpy as np

from domains.arrays import Bools, Floats, Ints
from domains.check.findings import Finding, Severity
from domains.control import EMPTY
from domains.domain import Domain
from domains.exact.process import NOWHERE, Process
from domains.exact.solve import solve
from domains.exact.unfold import Unfolder
from domains.hierarchy import Hierarchy
from domains.indirect import variable_prices

ROUNDING = 1e-7  # as a share of the largest value


def indirect_findings(domain: Domain) -> Iterator[Finding]:
    """An error or a note for each payment that the hierarchy declares."""
    hierarchy, table = domain.hierarchy, domain.table
    if hierarchy.indirect is None:
        return
    process = None if table is None else Unfolder(hierarchy, table).unfold(0, table.starts.states)
    for payer, payee, place in np.transpose(hierarchy.indirect).tolist():
        fault: str | None = "a simulator lists no outcomes, so that cannot be checked"
        if process is not None and table is not None:
            payment = _Payment(hierarchy, process, payer, payee, place)
            fault = next(payment.faults(len(table.starts.states)), None)
        first, second = (hierarchy.subtasks[each].name for each in (payer, payee))
        pays = f"{first} pays {second} for {hierarchy.space.names[place]}"
        if fault:
            yield Finding(Severity.ERROR, "indirect_subsidy", f"{pays}, but {fault}", True)
        else:
            yield Finding(Severity.NOTE, "indirect_subsidy", f"{pays}, and that is exact")


class _Payment:
    def __init__(
        self, hierarchy: Hierarchy, process: Process, payer: int, payee: int, place: int
    ) -> None:
        self.hierarchy, self.process, self.space = hierarchy, process, hierarchy.space
        self.callers = sorted(hierarchy.callers(payer) | hierarchy.callers(payee))
        self.payer, self.payee = (hierarchy.subtasks[each].name for each in (payer, payee))
        self.in_payer, self.in_payee = self._inside(payer), self._inside(payee)
        self.place, self.values = place, self.space.project((place,), process.state)
        moves = process.moves.tocoo()
        self.source, self.target = process.owner[moves.row], moves.col

    def faults(self, starts: int) -> Iterator[str]:
        source, target, process = self.source, self.target, self.process
        if process.discounted:
            yield "under a discount its worth depends on the time between them"
        returns = self.in_payee[source] & ~self.in_payee[target]
        owed = self._spread(target[returns], self.in_payer | self.in_payee)
        on_way = owed[source] & ~self.in_payer[source]
        for node in source[on_way & self.in_payee[target]][:1]:
            yield f"{self.payee} may be called again first, at {self._where(node)}"
        for node in source[on_way & (self.values[source] != self.values[target])][:1]:
            job = self.hierarchy.job_name(process.job[node])
            yield f"{job} may change it between them, at {self._where(node)}"
        ends = process.count(process.choices["exit"] != NOWHERE) > 0
        for node in np.flatnonzero(owed & ends & ~self.in_payer)[:1]:
            yield f"the episode may end before {self.payer} is called, at {self._where(node)}"
        leaves = self.in_payer[source] & ~self.in_payer[target]
        free = self._spread(np.append(target[leaves], range(starts)), self.in_payer | self.in_payee)
        for node in np.flatnonzero(free & self.in_payer)[:1]:
            yield f"{self.payer} may be called without {self.payee} first, at {self._where(node)}"
        yield from self._unequal_worths(owed)

    def _unequal_worths(self, owed: Bools) -> Iterator[str]:
        """With the payment, no caller's choice may be worth more at one value than at another."""
        process, size = self.process, self.space.sizes[self.place]
        best = solve(process).values
        others = process.state - self.space.restrict((self.place,), process.state)
        cases = np.unique([process.stack, others], axis=1, return_inverse=True)[1]
        called = owed & self.in_payer & np.isfinite(best)
        prices = variable_prices(best[called], cases[called], self.values[called], size)
        worths: Floats = process.choices["reward"] + process.moves @ best
        worths -= (prices[self.values] * owed)[process.owner]
        error = ROUNDING * np.abs(best[np.isfinite(best)]).max(initial=0)
        is_callers = np.isin(self.hierarchy.subtask_of[process.job], self.callers)
        # A choice that is open at only some values of the variable is made by too few of a case.
        slots = cases[process.owner] * (process.choices["slot"].max() + 2) + process.choices["slot"]
        _, alike, counts = np.unique(slots, return_inverse=True, return_counts=True)
        is_partial = counts[alike] < np.bincount(cases)[cases[process.owner]]
        for node in process.owner[is_partial & is_callers[process.owner]][:1]:
            job = self.hierarchy.job_name(process.job[node])
            yield f"others need it too: it decides what {job} may choose at {self._where(node)}"
        for is_owed in (True, False):
            chosen = np.flatnonzero((is_callers & (owed == is_owed))[process.owner])
            nodes = process.owner[chosen]
            _, firsts, alike = np.unique(slots[chosen], return_index=True, return_inverse=True)
            differs = ~np.isclose(worths[chosen], worths[chosen][firsts[alike]], 0, error)
            for one in np.flatnonzero(differs)[:1]:
                job = self.hierarchy.job_name(process.job[nodes[one]])
                pair = f"{self._where(nodes[firsts[alike[one]]])} and {self._where(nodes[one])}"
                cause = "its worth does not add to the rest" if is_owed else "others need it too"
                yield f"{cause}: {job} would still have to tell apart {pair}"

    def _inside(self, subtask: int) -> Bools:
        """By node: whether the subtask is on its stack."""
        below, jobs = self.process.stacks.T
        inside: Bools = self.hierarchy.subtask_of[jobs] == subtask
        for _ in range(max(self.hierarchy.levels)):
            inside = inside | (inside[below] & (below != EMPTY))
        return inside[self.process.stack]

    def _spread(self, nodes: Ints, stops: Bools) -> Bools:
        """All that can follow these nodes, up to the first of the `stops`."""
        reached = np.zeros(len(stops), np.bool_)
        while len(nodes := np.unique(nodes[~reached[nodes]])):
            reached[nodes] = True
            nodes = self.target[np.isin(self.source, nodes[~stops[nodes]])]
        return reached

    def _where(self, node: int) -> str:
        return f"({self.space.describe(self.process.state[node])})"
