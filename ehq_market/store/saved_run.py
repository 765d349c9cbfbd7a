"""A run, read back from its folder. Reading starts no process and runs none of the user's code."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from domains.arrays import Floats, Records
from domains.errors import EhqError
from domains.strategy import Strategy
from economy.protocol.accounting import RECKONING, UNIT
from ehq_market.ledger import statements
from ehq_market.ledger.episode import Episode, replay, typical_episode
from ehq_market.ledger.frame import Frame
from ehq_market.ledger.index import LedgerIndex
from ehq_market.ledger.jobs import define_jobs
from ehq_market.ledger.names import define_agents, define_names, state_name, variables_of
from ehq_market.ledger.query import Query
from ehq_market.ledger.reader import Ledger
from ehq_market.store import format_2, stored_domain
from ehq_market.store.folder import DOMAIN, Arrays, RunFolder, numbered
from ehq_market.store.manifest import Check
from ehq_market.store.rarity import missable

if TYPE_CHECKING:
    import duckdb


class AgentTables(NamedTuple):
    """An agent's final values by (tender, view state, slot); NaN where it has none."""

    q_v: Floats  # what the choice itself brings in
    q_c: Floats  # what completing the contract brings in after it
    q_s: Floats | None  # the subsidy that it expects, if it keeps that apart
    tenders: Frame  # for each: the job, its caller, and what the agent cannot see
    states: Frame  # for each view state: the variables that its subtask sees
    slots: tuple[str, ...]


class SavedRun:
    """All that a folder says, as of one commit."""

    def __init__(self, files: RunFolder) -> None:
        self.files, self.folder = files, files.path
        self.manifest = manifest = files.read_manifest()
        solved = manifest.solved
        self.value = manifest.checks[-1].value if manifest.checks else None
        self.optimum = manifest.optimum
        self.steps, self.calls = manifest.steps, manifest.calls
        self.learn_seconds = manifest.learn_seconds
        self.steps_to_optimum = solved.steps if solved else None
        self.seconds_to_optimum = solved.seconds if solved else None
        self.settled = manifest.status == "settled"
        self.shortfall = manifest.shortfall
        self.missable_per_episode, self.missable_per_try = missable(manifest)
        self.ledger_digest = (manifest.ledger or LedgerIndex()).digest
        self._named: duckdb.DuckDBPyConnection | None = None  # which has been given the names

    def __repr__(self) -> str:
        checks = self.manifest.checks
        value = "finishes=False" if checks and not checks[-1].complete else f"value={self.value}"
        figures = f"{value}, optimum={self.optimum}, steps={self.steps}"
        return f"Run({str(self.folder)!r}, {figures})"

    @cached_property
    def domain(self) -> stored_domain.StoredDomain:
        """The domain's variables, hierarchy and map."""
        discovered = self.results("domain/") if self.manifest.commit else {}
        arrays = discovered or self.files.read_arrays(DOMAIN)
        try:
            return stored_domain.restored(arrays)
        except KeyError, ValueError:
            raise EhqError(f"the domain stored in {self.folder} is damaged") from None

    @cached_property
    def ledger(self) -> Ledger:
        manifest = self.manifest
        if manifest.ledger is None:
            raise self._too_early()
        return Ledger(self.folder, manifest.ledger, manifest.accounts, manifest.effectors)

    def named_ledger(self) -> Ledger:
        """The ledger, with the domain's names defined in its SQL."""
        ledger = self.ledger
        if ledger.connection is not self._named:
            hierarchy, reckonings = self.domain.hierarchy, self._reckonings()
            define_names(ledger, hierarchy)
            define_jobs(ledger, hierarchy, self.manifest.numberings)
            define_agents(ledger, hierarchy, self.manifest.agents, reckonings)
            self._named = ledger.connection
        return ledger

    def sql(self, query: str, parameters: object = None) -> Frame:
        """The answer to one SELECT. Give names as parameters, for each `?` or `$name`."""
        return Query(self.named_ledger(), query, parameters).frame()

    def balances(self, by: statements.Grouping = "agent") -> Frame:
        """Contracts won, and the balance split by the kind of transfer."""
        return statements.balances(self.named_ledger(), by).frame()

    def agents(self) -> Frame:
        """Who took part, in order of entry, and how each fared in the open market."""
        return statements.agents(self.named_ledger()).frame()

    def transfers(self) -> Frame:
        """The whole ledger, with names in place of numbers."""
        return statements.transfers(self.named_ledger()).frame()

    def offers(self) -> Frame:
        """The bids that were kept, whether they won, lost or were refused."""
        return Query(self.named_ledger(), statements.OFFERS).frame()

    def register(
        self,
        agent: str,
        *,
        episode: int | None = None,
        kind: str | None = None,
        counterparty: str | None = None,
        last: int | None = None,
    ) -> Frame:
        """An agent's transfers, with a running balance over those that pass the filters."""
        ledger = self.named_ledger()
        return statements.register(ledger, agent, episode, kind, counterparty, last).frame()

    def exits(self, subtask: str | None = None) -> Frame:
        """The subsidies that were paid at each exit."""
        return statements.exits(self.named_ledger(), self.domain.hierarchy, subtask).frame()

    def episode(self, number: int | None = None) -> Episode:
        """An episode as a tree; by default a late one that has its losing bids."""
        ledger = self.named_ledger()
        chosen = typical_episode(ledger) if number is None else number
        return replay(ledger, self.domain.hierarchy, chosen)

    def curve(self) -> Frame:
        """The learning curve: a row for each check of the policy's value."""
        curve = Frame()
        for name, field in Check.model_fields.items():
            column = [getattr(check, name) for check in self.manifest.checks]
            dtype: Any = float if field.default is None else field.annotation  # NaN for None
            curve[name] = np.array(column, dtype)
        return curve

    def schedules(self) -> Arrays:
        """The root's prices: `job` and `state` by exit, and `amount` by (check, exit)."""
        saved = self.results("subsidies/")
        if not saved.keys() >= {"job", "state", "amount"}:
            raise EhqError(f"the results in {self.folder} are damaged: they have no subsidies")
        return saved | {"amount": saved["amount"][: len(self.manifest.checks)]}

    def subsidies(self) -> Frame:
        """The root's schedules over time: a row for each check and exit, NaN where unpriced."""
        hierarchy, saved = self.domain.hierarchy, self.schedules()
        checks, exits = saved["amount"].shape
        jobs = [hierarchy.job_name(job) for job in saved["job"]]
        names = [state_name(hierarchy.space, state) for state in saved["state"]]
        return Frame(
            steps=np.repeat(self.curve()["steps"], exits),
            job=np.tile(np.array(jobs, object), checks),
            exit=np.tile(np.array(names, object), checks),
            state=np.tile(saved["state"], checks),
            subsidy=saved["amount"].astype(np.float64).ravel(),
        )

    def reckonings(self) -> Frame:
        """How each bidder fared in the open market: a row for each reckoning and agent."""
        rows = self._reckonings()
        names = np.array(self.manifest.accounts[1:], object)
        figures = ("tenders", "won", "profit", "margin", "funds", "leads")
        return Frame(
            steps=rows["steps"],
            agent=names[rows["agent"]],
            **{name: rows[name] for name in figures},
        )

    def tables(self, agent: str) -> AgentTables:
        """An agent's Q_V and Q_C, once the run has stopped."""
        hierarchy, names = self.domain.hierarchy, self.manifest.accounts[1:]
        statements.require_among(agent, names, "agent")
        number, space = names.index(agent), hierarchy.space
        record = self.manifest.agents[number]
        if record.left is not None:
            raise EhqError(f"{agent} has no tables: it left at step {record.left:,}, {record.fate}")
        values = self.results(f"tables/{record.seat}/")
        if not values:
            is_going = self.manifest.status == "running"
            cause = "they are saved when the run stops" if is_going else "it has never quoted"
            raise EhqError(f"{agent} has no tables: {cause}")
        subtask = [node.name for node in hierarchy.subtasks].index(record.subtask)
        node, saved = hierarchy.subtasks[subtask], self.results(f"tenders/{subtask}/")
        unseen = space.outside(node.view)
        tenders = {
            "job": [hierarchy.job_name(job) for job in saved["job"]],
            "caller": [hierarchy.job_name(job) if job >= 0 else "" for job in saved["caller"]],
            "context": [space.describe(state, unseen) for state in saved["context"]],
        }
        return AgentTables(
            _table(values, "q_v", saved),
            _table(values, "q_c", saved),
            _table(values, "q_s", saved) if "q_s" in values else None,
            Frame({name: np.array(column, object) for name, column in tenders.items()}),
            variables_of(space, node.view, saved.get("seen")),
            node.slots,
        )

    def _strategy(self) -> Strategy:
        saved = self.results("strategy/")
        if "views" in saved:
            saved = format_2.strategy(self.domain.hierarchy.space, saved)
        return Strategy(**saved)

    def results(self, prefix: str) -> Arrays:
        """Arrays of the results file: this commit's, or that of a later one which replaced it."""
        if not (commit := self.manifest.commit):
            raise self._too_early()
        while True:
            try:
                return self.files.read_arrays(numbered("results", commit), prefix)
            except EhqError:
                tried, commit = commit, self.files.read_manifest().commit
                if commit <= tried:
                    raise

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        manifest, balances = self.manifest, (self.manifest.ledger or LedgerIndex()).balances
        last = manifest.checks[-1].model_dump() if manifest.checks else {}
        grants = self._grants()
        return {
            "value": self.value,
            "value_margin": last.get("margin"),
            "value_episodes": last.get("rollouts") or None,
            "value_within_limit": last.get("value_within_limit"),
            "finishes": last.get("complete"),
            "optimum": self.optimum,
            "recursive_optimum": manifest.recursive_optimum,
            "tolerance": manifest.tolerance,
            "threshold": manifest.threshold,
            "steps": self.steps,
            "steps_to_optimum": self.steps_to_optimum,
            "learn_seconds": self.learn_seconds,
            "seconds_to_optimum": self.seconds_to_optimum,
            "calls": self.calls,
            "status": manifest.status,
            "shortfall": self.shortfall,
            "missable_per_episode": self.missable_per_episode,
            "missable_per_try": self.missable_per_try,
            "unsafe": manifest.unsafe,
            "ledger_digest": self.ledger_digest,
            "run": str(self.folder),
            "agents": [
                {
                    "name": agent.name,
                    "pid": agent.pid,
                    "balance": balances.get(agent.name, 0) / UNIT,
                    "grants": grants.get(agent.name, 0.0),
                }
                for agent in manifest.agents
            ],
        }

    def _grants(self) -> dict[str, float]:
        """Read on a connection of its own, so that a summary leaves nothing open."""
        index = self.manifest.ledger
        if index is None or not index.transfers:
            return {}
        with Ledger(self.folder, index, self.manifest.accounts) as ledger:
            return statements.grants(ledger)

    def _reckonings(self) -> Records:
        """Only this commit's, since a later one may name agents that have entered since."""
        rows = self.results("reckonings/").get("rows", np.zeros(0, RECKONING))
        return rows[rows["steps"] <= self.steps]

    def _too_early(self) -> EhqError:
        return EhqError(f"{self.folder} has committed nothing yet: wait for it, or resume it")


def _table(values: Arrays, name: str, tenders: Arrays) -> Floats:
    """By tender, view state and slot, which is how formats 1 and 2 hold it."""
    if "shape" not in tenders:
        return values[name]
    table = np.full(tenders["shape"], np.nan)
    table.flat[values.get("cells", slice(None))] = values[name]
    return table[:, : len(tenders["seen"])]
